#!/usr/bin/env bats
# Kills or stops a random process of a job at a random moment, SOAK_RUNS times: make soak.
# shellcheck disable=SC2154 # common.bash sets elapsed_ms, and bats sets status
load cli/common

# strike DELAY SIGNAL CHOICE: only processes of this test's own job are ever chosen.
strike() {
    local victims
    sleep "$1"
    mapfile -t victims < <(own_processes)
    ((${#victims[@]})) || return 0
    local victim=${victims[$3 % ${#victims[@]}]}
    kill "-$2" "${victim%% *}" 2>/dev/null && echo "$2 ${victim#* }" >struck
    true
}

@test "no run hangs, leaves anything behind, or passes unfinished" {
    RANDOM=${SOAK_SEED:-1}
    node any 2
    mkdir tmp
    export TMPDIR=$PWD/tmp
    shared_before=$(ls /dev/shm)
    LD_LIBRARY_PATH+=:$BUILD/tests/stage/nccl
    signals=(KILL STOP) launchers=("hydra_nodes 2 -ppn 2" "openmpi_nodes 2 --map-by ppr:2:node")
    kinds=("" "" "--mpi none --meet tmp" "--fabric --threshold nccl_buffer_mib=4" "--fabric --threshold nccl_buffer_mib=4 --mpi none --meet tmp")
    wanted=${SOAK_RUNS:-6} hits=0
    # A job that has ended before the strike does not count.
    for ((round = 0; hits < wanted && round < 5 * wanted; round++)); do
        echo none >struck
        read -ra kind <<<"${kinds[round % ${#kinds[@]}]}"
        seconds=4 latest=450
        [[ ${kind[0]-} != --fabric ]] || seconds=8 latest=950
        strike "0.$(printf %03d $((30 + RANDOM % latest)))" "${signals[RANDOM % 2]}" "$RANDOM" 3>&- &
        ${launchers[round % 2]} -n 4 gpumuster --timeout $seconds "${kind[@]}"
        wait $!
        echo "${kind[0]-} $(cat struck): status $status" | tee -a outcomes
        grep -q none struck || hits=$((hits + 1))
        ((elapsed_ms < 1000 * (seconds + 3)))
        nothing_is_left
        same "$(find . -name '.gpumuster*')" ""
        # Other tests use /dev/shm too, so it is watched only when this runs alone.
        [ -z "${SOAK_RUNS-}" ] || same "$(ls /dev/shm)" "$shared_before"
        # The machine is healthy, so nothing but the strike is to be named.
        [ ! -f "$REPORT" ] || same "$(fact '[.findings[] | select(.severity == "fail") | .id] - ["stalled", "worker-crashed", "interrupted"]')" '[]'
        if ((status == 0)) || grep -qs '"exit_status": 0' "$REPORT"; then
            same "$(fact '[([.nodes[].ranks[]] | length), ([.nodes[].gpus[].measured.h2d_gbps | numbers] | length)]')" '[4,4]'
            [[ ${kind[*]} == *none* ]] || same "$(fact '[.nodes[].partners[].gbps | numbers] | length')" 2
            [[ ${kind[0]-} != --fabric ]] || same "$(fact '[.trials[] | select(.scope == "job").outcome]')" '["ok"]'
        fi
    done
    sort outcomes | uniq -c | sed 's/^/# /' >&3
    same "$hits" "$wanted"
}
