#!/usr/bin/env bats
# RDMA writes through the real libibverbs, on Soft-RoCE in one emulated guest: see rail-faults.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; common.bash sets output
load common

# A stand-in GPU, and the node's first real port at the PCI address of the adapter beside that GPU.
gpu_beside_port() {
    local root=$FAKE_NODES/node$1/root
    node "node$1" 1
    mkdir -p "$root/sys/class/infiniband/rxe${1}0" "$root/sys/devices/0000:11:00.0" "$root/dev/infiniband"
    ln -s "/sys/class/infiniband/rxe${1}0/ports" "$root/sys/class/infiniband/rxe${1}0/"
    ln -s ../../../devices/0000:11:00.0 "$root/sys/class/infiniband/rxe${1}0/device"
    touch "$root/dev/infiniband/uverbs0"
}

setup_file() {
    [ -d "$SOURCE/.guest" ] && grep -q ibv_reg_mr "$BUILD/gpumuster-fabric" || return 0
    cd "$BATS_FILE_TMPDIR" || return
    if [ -x "$BUILD/tests/stage/gpumuster-cuda" ]; then
        FAKE_NODES=$PWD/nodes
        gpu_beside_port 1 && gpu_beside_port 2
        "$SOURCE/tests/tools/topology" 1 1 1 >layout.xml
    fi
    "$SOURCE/tests/cli/guest" . "$SOURCE/tests/cli/rail-faults" "$BUILD" 3>&-
}

# from_guest NAME
from_guest() {
    [ -f "$BATS_FILE_TMPDIR/$1.status" ] || skip "it needs libibverbs, and the guest that ./bootstrap tools installs"
    cp "$BATS_FILE_TMPDIR/$1".* . && result_of "$1"
}

reason() {
    fact --arg reason "$1" "first(.findings[] | select(.reason == \$reason)) | $2"
}

@test "four faults at once, one on each rail, are each named, and no partner is" {
    from_guest faults
    verdict 6 rail-dead:fail:node rail-dead:fail:unknown rail-slow:warn:unknown
    same "$(fact .faulty_nodes)" '["node3"]'
    same "$(reason rail-slow.adapter '[.nodes, (.evidence[0] | test("rxe20:1 with"))]')" '[["node2"],true]'
    same "$(reason rail-dead.adapter '[.nodes, (.evidence[0] | test("rxe31:1 with"))]')" '[["node3"],true]'
    same "$(reason rail-dead.mtu '.evidence[0] | test("rail rxe12:1, between node.3-4. and.*packets of 4096")')" true
    says "rail rxe13:1, between node[3-4] and node[1-2]"
}

@test "each direction is measured apart, at the rate of the link" {
    from_guest faults
    local rates='[.trials[] | select(.test == "rdma" and .members[$side].nic == "rxe20:1") | .gbps * 8000] | max'
    same "$(fact --argjson side 1 "$rates | . > 14 and . < 17") $(fact --argjson side 0 "$rates > 32")" "true true"
}

@test "slowness drains a node only where the nodes are ours alone, and a topology names the switch" {
    from_guest faults
    rejudge . --exclusive
    same "$(jq -c .faulty_nodes report.json)" '["node2","node3"]'
    rejudge '.nodes[].switches = "top.left" | .nodes[2, 3].switches = "top.right"'
    says "below switch right"
    launch gpumuster report base.json --format html
    says rxe13:1
}

@test "too little locked memory is the job's fault" {
    from_guest memlock
    reasons 1 limit-low.register:fail:job
    says "ibv_reg_mr" "ulimit -l at 64 KiB"
}

@test "a port writes from the memory of the GPU beside it, and healthy ports are not called dead" {
    from_guest gpu
    same "$(fact '[.trials[] | select(.test == "rdma") | [.outcome, .transport, .members[0].gpu != null]] | unique')" '[["ok","verbs from GPU memory",true]]'
    same "$status $(finding rail-dead .id)" "0 "
}
