# A real Slurm of two nodes with four GPUs each, for all the tests of a file.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output

slurm_can_run() {
    [ "$(id -u)" = 0 ] && command -v slurmctld slurmd munged ip >/dev/null && command -v slurmd >/dev/null &&
        unshare -nmupf true 2>/dev/null
}

setup_file() {
    ! slurm_can_run || start_cluster
}

start_cluster() {
    export CLUSTER=$BATS_FILE_TMPDIR/cluster
    mkdir -p "$CLUSTER"
    # Its own PID namespace: when that ends, so does every daemon and step.
    timeout -s KILL 600 unshare -nmupf --kill-child --mount-proc "$SOURCE/tests/cli/slurm-cluster" "$CLUSTER" >"$CLUSTER/log" 2>&1 3>&- &
    export CLUSTER_TIMER=$!
    timeout 30 sh -c "until [ -e $CLUSTER/ready ]; do sleep 0.1; done" || { cat "$CLUSTER"/*log && false; }
    CLUSTER_PID=$(pgrep -P "$(pgrep -P $CLUSTER_TIMER)")
    export CLUSTER_PID
}

teardown_file() {
    [ -z "${CLUSTER_PID-}" ] || { kill -KILL "$CLUSTER_PID" && wait "$CLUSTER_TIMER"; } || :
}

setup() {
    common_setup
    need_fake_gpus
    [ -n "${CLUSTER_PID-}" ] || skip "it needs root, Slurm and munge"
    export SLURM_CONF=$CLUSTER/slurm.conf
    # PMIx's own fault, which rank_keys_open describes.
    echo interceptor_via_fun:_getnb_cbfunc >suppressed
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:suppressions=$PWD/suppressed
    node any 4
    capture_syslog
    rm -f "$CLUSTER/prolog-environment"
    inside scontrol update NodeName='node[1-2]' State=RESUME 2>/dev/null || :
}

inside() {
    nsenter -t "$CLUSTER_PID" -n -m -p -u --wd="$PWD" "$@"
}

slurm() {
    launch nsenter -t "$CLUSTER_PID" -n -m -p -u --wd="$PWD" "$@"
}

# batch SBATCH_ARGUMENT...: waits for the job, and sets status and output to its own.
batch() {
    slurm sbatch --wait --output=job.log --open-mode=append "$@"
    output=$(cat job.log) && echo "$output"
}
