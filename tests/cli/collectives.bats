#!/usr/bin/env bats
# --fabric through a stand-in for NCCL that moves real data. tests/gpu has the real one.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; common.bash sets elapsed_ms
load common

setup() {
    common_setup
    need_fake_gpus
    LD_LIBRARY_PATH+=:$BUILD/tests/stage/nccl
    GPUMUSTER_OPTIONS+=" --threshold nccl_buffer_mib=4"
}

# The scope and size of each collective, and how many there were of it.
collectives() {
    fact '[.trials[] | select(.test | startswith("all")) | "\(.test) \(.scope) \(.members | length) \(.outcome)"]
        | group_by(.) | map("\(length) x \(.[0])") | join(", ")'
}

@test "one process tests all of its GPUs, and only when asked" {
    node any 4
    launch gpumuster --mpi none --fabric
    verdict 0
    same "$(collectives)" "1 x allreduce node 4 ok"
    same "$(fact '.trials[0] | [.transport, .bytes, .gbps > 0]')" '["P2P",4194304,true]'
    same "$(fact '.nodes[0].ranks[0].nccl_version')" 22809
    says "NCCL 2.28.9" "over P2P"
    : >nodes/any/log
    on_node
    same "$(collectives)" ""
    run ! grep fabric nodes/any/log
    skipped collectives "only under --fabric"
}

@test "a healthy job is tested within each node, on each rail and as a whole; --deep adds an all-to-all" {
    hydra_nodes 3 -n 6 gpumuster --deep
    verdict 0
    same "$(collectives)" "1 x allreduce job 6 ok, 3 x allreduce node 2 ok, 6 x allreduce rail 2 ok, 1 x alltoall job 6 ok"
    same "$(fact '[.nodes[].gpus[].measured.disturbed | values]')" '[]'
    same "$(fact '[.trials[] | select(.rail == "1") | .members[].nic] | unique')" '["mlx5_1:1"]'
    nothing_is_left
}

@test "ranks that share a GPU take part only if their NCCL_HOSTID differ" {
    node any 1
    hydra -n 2 gpumuster --fabric --ranks-per-gpu 2
    verdict 0
    skipped collectives NCCL_HOSTID
    hydra -n 2 sh -c 'NCCL_HOSTID=host$PMI_RANK exec gpumuster --fabric --ranks-per-gpu 2'
    verdict 0
    same "$(collectives)" "1 x allreduce job 2 ok"
}

@test "a GPU that is in use gets no context" {
    node any 3 1:pid=$$ 1:used_mib=900
    on_node --fabric
    same "$status $(collectives)" "4 1 x allreduce node 2 ok"
    run ! grep "fabric context 1" nodes/any/log
}

@test "a GPU that gives wrong sums is named among those of its node" {
    node any 4 2:within=wrong
    on_node --fabric
    reasons 2 nccl-failed.gpu:fail:node
    says "GPU 2 (0000:30:00.0)" "1 wrong word"
}

@test "a node that hangs is named in time, and none of its partners" {
    node any 1
    node node3 1 across=hang
    hydra_nodes 4 -n 4 gpumuster --fabric --threshold nccl_hung_seconds=1.5
    reasons 2 nccl-failed.node:fail:node
    same "$(fact .faulty_nodes)" '["node3"]'
    says "it hung for"
    nothing_is_left
    # Its own settings could be the cause.
    rejudge '.nodes[2].networks[0].settings += ["NCCL_SOCKET_FAMILY=AF_INET6"]'
    reasons 4 nccl-failed.rank:fail:unknown
}

@test "an error on one rail comes with NCCL's reason and the adapter" {
    node node2 2 1:across=error
    hydra_nodes 3 -n 3 gpumuster --fabric --gpus-per-rank all
    reasons 2 nccl-failed.adapter:fail:node
    same "$(fact .faulty_nodes)" '["node2"]'
    says "GPU 1 (0000:20:00.0) through mlx5_1:1" "with status=12"
}

@test "a slow node warns, and fails only if the nodes are ours alone" {
    node any 1
    node node1 1 across=0.04
    hydra_nodes 3 -n 3 gpumuster --fabric --threshold network_when_busy=0.2 --ignore network-slow
    reasons 0 nccl-slow.node:warn:unknown
    same "$(finding nccl-slow .nodes)" '["node1"]'
    rejudge . --exclusive
    reasons 2 nccl-slow.node:fail:node
}

@test "mixed versions are named, and not run against each other" {
    node any 1
    node node2 1
    node_has node2 nccl_version=22105
    hydra_nodes 3 -n 3 gpumuster --fabric
    reasons 1 nccl-failed.versions:fail:job
    says "node2: 2.21.5 from" "against 2.28.9"
    same "$(collectives)" ""
}

@test "a rank's own trouble is not held against its partners" {
    node any 1
    local fault
    for fault in "ncclCommInitRank=1 nccl-failed.setup" "across=crash worker-crashed.died"; do
        node node2 1 "${fault% *}"
        hydra_nodes 3 -n 3 gpumuster --fabric
        reasons 4 "${fault#* }:fail:unknown"
        same "$(fact '[.findings[] | select(.severity == "fail") | .nodes[]]')" '["node2"]'
    done
    NCCL_SOCKET_IFNAME=ib9 hydra_nodes 2 -n 2 gpumuster --fabric
    reasons 1 net-setting.nccl-interface:fail:job
    says "NCCL says: Bootstrap : no socket interface found"
}

# stop_later NAME: once the rank on node2 has a context, stops its process of that name.
stop_later() {
    local tries pid name
    for ((tries = 0; tries < 400; tries++)); do
        grep -qs "fabric context" nodes/node2/log && break
        sleep 0.05
    done
    while read -r pid name; do
        if [[ $name == "$1" ]] && grep -qz '^PMI_RANK=1$' "/proc/$pid/environ"; then kill -STOP "$pid"; fi
    done < <(own_processes)
}

@test "a stopped rank, and a stopped worker, are named and blame no node" {
    node any 1
    local case
    for case in "gpumuster stalled.silent" "gpumuster-fabri stalled.worker"; do
        node node2 1 cuDevicePrimaryCtxRetain=0.5s
        stop_later "${case% *}" 3>&- &
        hydra_nodes 3 -n 3 gpumuster --fabric --timeout 8
        wait $!
        same "$(fact '[.findings[] | select(.severity == "fail") | [.reason, .nodes, .ranks]]')" "[[\"${case#* }\",[\"node2\"],[1]]]"
        ((status != 0 && elapsed_ms < 12000))
        nothing_is_left
    done
}

@test "without NCCL --fabric cannot pass, and --deep only lists it" {
    LD_LIBRARY_PATH=$BUILD/tests/stage on_node --fabric
    reasons 4 check-skipped.fabric:fail:unknown
    says "NCCL could not be loaded"
    LD_LIBRARY_PATH=$BUILD/tests/stage on_node --deep
    verdict 0
    skipped collectives "NCCL could not be loaded"
}

@test "the real library loads, and its reason for not starting is quoted" {
    local real
    real=$(PATH=$PATH:/sbin ldconfig -p | awk '$1 == "libnccl.so.2" { print $NF; exit }')
    [ -n "$real" ] || skip "NCCL is not installed"
    mkdir real && ln -s "$real" "$BUILD/tests/stage/nccl/libcuda.so.1" real/
    NCCL_SOCKET_IFNAME=ib9 LD_LIBRARY_PATH=$BUILD/tests/stage:$PWD/real on_node --fabric
    reasons 1 net-setting.nccl-interface:fail:job
    says "NCCL says: Bootstrap : no socket interface found"
    same "$(fact '.nodes[0].ranks[0] | [.nccl_library, .nccl_version > 20700]')" "[\"$(realpath "$real")\",true]"
}

@test "--app under torchrun tests the application's own NCCL" {
    need_torchrun torch
    need cc
    mkdir own && cp "$BUILD/tests/stage/nccl/libnccl.so.2" own/
    echo 'int main(void) { return 0; }' | cc -x c - -x none -o train -Wl,--no-as-needed,--allow-shlib-undefined,--disable-new-dtags,-rpath,"$PWD/own" \
        -Lown -l:libnccl.so.2 -L"$BUILD/tests/stage/nccl" -l:libcuda.so.1
    launch "$TORCHRUN" --standalone --no-python --nproc-per-node 2 gpumuster --app ./train --ignore library-stub
    verdict 0
    same "$(collectives)" "1 x allreduce node 2 ok"
    same "$(fact '[.nodes[0].ranks[].nccl_library] | unique')" "[\"$PWD/own/libnccl.so.2\"]"
}

@test "a fall-back to sockets and missing GPUDirect are named, unless the node has nothing better" {
    node any 1
    node_has any nccl_net=Socket
    hydra_nodes 2 -n 2 gpumuster --fabric
    verdict 0
    same "$(fact '[.trials[] | select(.test == "allreduce") | .transport]')" '["NET/Socket"]'
    local ports='.nodes[].ports = [{name: "mlx5_0:1", active: true, rate_gbit: 400, pci: "0000:11:00.0", link_layer: "InfiniBand"}]'
    local near='.nodes[].layout.devices = [{pci: "0000:10:00.0", kind: "gpu"}, {pci: "0000:11:00.0", kind: "nic"}
        | .bridges = ["0000:00", "0000:00:01.0", "0000:01:00.0", "0000:02:0\(.pci[6:7]).0"]]'
    local over='(.trials[] | select(.test == "allreduce")).transport ='
    rejudge "$ports" --ignore check-skipped,limit-low
    reasons 0 nccl-transport.sockets:warn:job
    rejudge "$ports | $over \"NET/IB\"" --ignore check-skipped,limit-low
    reasons 0
    rejudge "$ports | $near | $over \"NET/IB\"" --ignore check-skipped,limit-low
    reasons 0 nccl-transport.gpudirect:warn:unknown
    rejudge "$ports | $near | $over \"NET/IB/GDRDMA\"" --ignore check-skipped,limit-low
    reasons 0
    rejudge . --threshold min_allreduce_gbps=100
    reasons 0 nccl-slow.minimum:warn:unknown
}
