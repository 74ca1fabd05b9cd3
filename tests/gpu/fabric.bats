#!/usr/bin/env bats
# --fabric through the real NCCL on the loader's path, with several ranks on one GPU.
# shellcheck disable=SC2016,SC2154 # the shell of each rank expands them; bats sets output
load ../cli/common

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    REPORT=$PWD/report.json
    export GPUMUSTER_OPTIONS="--save $REPORT --ranks-per-gpu 8" CUDA_VISIBLE_DEVICES=0 NCCL_SOCKET_IFNAME=lo
    printf '#!/bin/sh\nNCCL_HOSTID=host${PMI_RANK:-$RANK} exec "$@"\n' >apart && chmod +x apart
}

whole_job() {
    fact '[.trials[] | select(.scope == "job") | "\(.test) \(.members | length) \(.outcome) \(.transport)"] | join(", ")'
}

# cluster CHANGE OPTION...: four nodes, with MPI on one network and NCCL on the one that is changed.
cluster() {
    need_root
    need ip tc mpiexec.mpich
    launch unshare -nm "$SOURCE/tests/cli/netns-cluster" 4 "$1" env UCX_NET_DEVICES=control NCCL_SOCKET_IFNAME=data \
        gpumuster --fabric "${@:2}"
    echo "# $elapsed_ms ms" >&3
}

@test "2, 4 and 8 ranks make a verified all-reduce" {
    need mpiexec.mpich
    for ranks in 2 4 8; do
        launch mpiexec.mpich -n $ranks ./apart gpumuster --fabric
        echo "# $ranks ranks: $elapsed_ms ms" >&3
        verdict 0
        same "$(whole_job)" "allreduce $ranks ok NET/Socket"
    done
}

@test "under torchrun too, where --deep adds an all-to-all" {
    need torchrun
    launch torchrun --standalone --no-python --nproc-per-node 8 ./apart gpumuster --fabric
    verdict 0
    same "$(whole_job)" "allreduce 8 ok NET/Socket"
    launch torchrun --standalone --no-python --nproc-per-node 4 ./apart gpumuster --deep
    same "$status $(whole_job)" "0 allreduce 4 ok NET/Socket, alltoall 4 ok NET/Socket"
}

@test "a slow link names its node" {
    cluster "tc qdisc add dev data3 root tbf rate 200mbit burst 256k latency 400ms"
    reasons 0 nccl-slow.node:warn:unknown
    same "$(finding nccl-slow .nodes)" '["node3"]'
}

@test "a cut link names its node" {
    cluster "ip link set data3 nomaster"
    reasons 2 nccl-failed.node:fail:node
    same "$(fact .faulty_nodes)" '["node3"]'
}

@test "a stopped rank is named, and no node is blamed" {
    need mpiexec.mpich
    launch mpiexec.mpich -n 4 ./apart "$(on_rank 2 '(sleep 1.5 && kill -STOP $$) & :')" gpumuster --fabric --timeout 15
    echo "# $elapsed_ms ms" >&3
    same "$(fact '[.findings[] | select(.severity == "fail") | [.id, .ranks]]') $(fact .faulty_nodes)" '[["stalled",[2]]] []'
}

@test "an interface that does not exist is named, with NCCL's own words" {
    need mpiexec.mpich
    NCCL_SOCKET_IFNAME=ib9 launch mpiexec.mpich -n 2 ./apart gpumuster --fabric
    reasons 1 net-setting.nccl-interface:fail:job
    says "no socket interface found"
}
