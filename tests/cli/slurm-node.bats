#!/usr/bin/env bats
# A node's life under a real Slurm.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output
load common
load slurm

use_scripts() {
    export GPUMUSTER_STATE=$PWD/state
    unset GPUMUSTER_OPTIONS
    export -p | grep -E ' (FAKE_NODES|PATH|LD_LIBRARY_PATH|GPUMUSTER_STATE|SLURM_CONF|HWLOC_SYNTHETIC)=' >"$CLUSTER/prolog-environment"
}

# becomes PATTERN: the state and reason of node1, once every job's epilog has run.
becomes() {
    local tries seen
    for ((tries = 0; tries < 600; tries++)); do
        [ -n "$(inside squeue -h)" ] || break
        sleep 0.1
    done
    # sinfo may show a node as mixed, planned or draining for a while after its last job.
    seen=$(inside sinfo -h -n node1 -o '%T %E' | sed -E 's/^(mixed|planned)/idle/; s/^draining/drained/')
    # shellcheck disable=SC2053 # it is a pattern
    [[ $seen == $1 ]] || same "$seen" "$1"
}

resume_node1() {
    slurm unshare -u sh -c 'hostname node1 && exec gpumuster node resume'
}

@test "the prolog loads only the job's GPUs and drains only for their faults; NHC keeps the node out" {
    use_scripts
    node any 4 3:corrupt=copy
    slurm srun -w node1 --gres=gpu:1 true
    same "$status $(grep ^context nodes/any/log)" "0 context 0"
    slurm srun -w node1 true
    same "$status $(grep -c ^context nodes/any/log)" "0 1"
    becomes "idle none"
    node_has any cudaGetDeviceCount=34
    slurm srun -w node1 --gres=gpu:1 true
    same "$status" 0
    grep -q "status 1: gpumuster FAIL: library-stub" syslog
    becomes "idle none"
    node any 4 3:corrupt=copy
    nhc
    slurm srun -w node1 --gres=gpu:4 true
    ((status != 0))
    [[ $(inside sinfo -h -n node1 -o '%T %E') == drain*"gpumuster FAIL: data-corrupt node1: GPU 3 (0000:40:00.0)"* ]]
    run nhc
    says "NHC fails" data-corrupt
}

@test "the prolog holds each type of node to its own section of the site file" {
    use_scripts
    site_file any "[four]" "nodes = node1" "min_read_gbps = 3000" "[faster]" "nodes = node2" "min_read_gbps = 4000"
    slurm srun -w node1 --gres=gpu:1 true
    same "$status" 0
    becomes "idle none"
    slurm srun -w node2 --gres=gpu:1 true
    [[ $(inside sinfo -h -n node2 -o '%T %E') == drain*"bandwidth-low node2: GPU 0 "*"against 4000.0 as stated"* ]]
}

@test "the epilog finds a fault that the job left, and resume waits for the repair" {
    use_scripts
    slurm srun -w node1 --gres=gpu:1 sed -i '1s/$/ remap_pending=1/' nodes/any/gpus
    same "$status" 0
    becomes "drained gpumuster FAIL: memory-remap node1: GPU 0 *"
    resume_node1
    same "$status $(ls state)" "2 fault.json"
    becomes "drained gpumuster FAIL*"
    node any 4
    resume_node1
    same "$status $(ls state)" "0 "
    becomes "idle* none"
    nhc
}

@test "the epilog finds a process that the job left" {
    use_scripts
    # It waits outside the job, as one that has escaped from Slurm does.
    inside sh -c 'sleep 60 >/dev/null 2>&1 & echo $! >leftover' 3>&-
    slurm srun -w node1 --gres=gpu:1 sed -i "1s/\$/ pid=$(<leftover)/" nodes/any/gpus
    becomes "drained gpumuster FAIL: gpu-busy node1: GPU 0 *left process $(<leftover) (sleep)*"
    resume_node1
    same $((status & 2)) 2
    inside kill "$(<leftover)"
    node any 4
    resume_node1
    becomes "idle* none"
}

@test "a node that somebody else drained keeps their reason, and is not resumed" {
    use_scripts
    slurm srun -w node1 --gres=gpu:1 sh -c 'scontrol update NodeName=node1 State=DRAIN Reason="new fans" && sed -i "1s/$/ ecc=1/" nodes/any/gpus'
    becomes "drained new fans"
    grep -q "node1 is out already (new fans.*ecc-errors" syslog
    node any 4
    resume_node1
    same "$status $(ls state)" "4 "
    says "gpumuster did not drain it: new fans"
    becomes "drained new fans"
    inside scontrol update NodeName=node1 State=DRAIN Reason="NHC: gpumuster FAIL: ecc-errors"
    resume_node1
    becomes "idle* none"
}
