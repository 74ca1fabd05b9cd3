#!/usr/bin/env bats
# Options, output files and exit statuses.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output
load common

@test "the command links no MPI and no GPU library" {
    same "$(ldd "$BUILD/gpumuster" | grep -cE 'mpi|cuda|nvidia|OpenCL|hwloc')" 0
    same "$(ldd "$BUILD/gpumuster-mpi" | grep -cE 'jansson|libmpi')" 0
}

@test "a mistyped option is one message for the whole job" {
    hydra -n 4 gpumuster --strct
    same "$status $output" "64 gpumuster: unknown option '--strct' (see gpumuster --help)"
    openmpi -n 3 gpumuster --map sideways
    same "$status $(count_of sideways)" "64 1"
    hydra -n 2 gpumuster : -n 2 gpumuster --timeout soon
    same "$status $(count_of soon)" "64 1"
    hydra -n 3 gpumuster --mpi none --bogus
    same "$status $(count_of bogus)" "64 1"
    hydra -n 3 gpumuster --version
    same "$status $(count_of '^gpumuster [0-9]')" "0 1"
}

@test "bad values are refused by name" {
    for arguments in "--timeout 0" "--timeout nan" "--format xml" "--ranks-per-gpu -1" "--ignore nothing" "--require nothing" \
        "--gpus one" "--expect-nodes n[1-" "--gpus-per-rank some" "--xml x" "--baseline absent.json" chekc --timeout; do
        # shellcheck disable=SC2086 # two words
        launch gpumuster $arguments
        same "$status" 64
        says "${arguments%% *}"
    done
    launch gpumuster --passive --deep
    same "$status" 64
}

@test "GPUMUSTER_OPTIONS gives defaults that the command line overrides" {
    GPUMUSTER_OPTIONS+=" --gpus-per-node 4 --passive --output 'a b'" launch gpumuster --gpus-per-node 2
    verdict 0
    grep -q PASS "a b"
    GPUMUSTER_OPTIONS='--passive --format html' launch gpumuster explain stalled
    same "$status" 0
    GPUMUSTER_OPTIONS='--output $(touch ran)' launch gpumuster
    same "$status" 64
    [ ! -e ran ]
}

@test "--passive makes no context, and says what it did not check" {
    launch gpumuster --passive
    verdict 0
    same "$(grep -c ^context nodes/any/log) $(fact '.nodes[0].gpus[0] | has("measured")')" "0 false"
    skipped bandwidth --passive
    launch gpumuster --passive --require bandwidth
    verdict 4 check-skipped:fail:unknown
    launch gpumuster --require bandwidth,data-corrupt
    verdict 0
}

@test "a saved report gives the live verdict again, with its own options" {
    hydra -n 2 gpumuster --map first --strict --output live.txt
    cp "$REPORT" live.json
    run gpumuster report - <live.json
    same "$status $output" "1 $(cat live.txt)"
    cmp live.json "$REPORT"
    launch gpumuster report live.json --map local --ignore cpu-oversubscribed
    verdict 0
}

@test "a failed write is a failure, and the report is not lost" {
    launch gpumuster --passive --output /dev/full
    same "$status" 4
    says "cannot write /dev/full: No space left on device" "GPU-"
    launch gpumuster --passive --save absent/report.json
    same "$status" 4
    hydra -n 2 bash -c 'gpumuster --passive >/dev/full; echo "status $?" >&2'
    same "$(count_of 'status 4')" 2
    launch bash -c 'gpumuster --passive >&-'
    same "$status" 4
}

@test "--output replaces a file whole, follows a link, and works on a pipe" {
    echo old >kept && chmod 640 kept && ln kept earlier && ln -s kept link
    launch gpumuster --passive --format line --output link
    same "$(cat earlier) $(stat -c %a kept) $(readlink link)" "old 640 kept"
    same "$(cat kept)" "gpumuster PASS: 1 node, 2 GPUs"
    mkfifo pipe
    timeout 20 cat pipe >piped 3>&- &
    launch gpumuster --passive --format line --output pipe
    wait $!
    cmp kept piped
    same "$(find . -name '.gpumuster*')" ""
}

@test "-q is silent on a pass, and -v lists what was skipped" {
    launch gpumuster -q
    same "$status$output" 0
    launch gpumuster -v
    says "Skipped:" "a short run cannot find a thermal fault" "$(fact '.nodes[0].gpus[1].id')"
}

@test "colour and progress appear only on a terminal" {
    need script
    TERM=xterm launch script -qec "gpumuster --deep" /dev/null
    says $'\e[1;32mPASS' "testing device memory..."
    NO_COLOR=1 launch script -qec "gpumuster --passive" /dev/null
    lacks $'\e'
    openmpi -n 1 gpumuster --passive
    lacks $'\e'
}

@test "a report holds no variable that it has no need of" {
    SECRET_TOKEN=hunter2 SLURM_JWT=hunter2 CUDA_SECRET=hunter2 hydra -n 2 gpumuster --deep
    same "$(grep -cE 'hunter2|PMI_|ipc_handle' "$REPORT")" 0
}
