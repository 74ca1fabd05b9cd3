#!/usr/bin/env bats
# The settings of NCCL, Gloo, UCX and libfabric, which every check holds against the node.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets output
load common

setup() {
    common_setup
    need_fake_gpus
    rdma_port any mlx5_0 "4: ACTIVE" 400 link_layer=InfiniBand
    GPUMUSTER_OPTIONS+=" --ignore limit-low.memlock"
}

# A saved job of two machines, each with the interfaces lo and eth0.
save_job() {
    hydra_nodes 2 -n 4 gpumuster
    jq '.nodes[] |= (.boot_id = .hostname | del(.verbs_missing, .views[].environment) | .partners[] |= (.gbps = 40 | .latency_us = 2 | del(.disturbed))
        | .networks[] |= (.settings = [] | .interfaces = ["eth0=4", "lo=46"]))' "$REPORT" >base.json
}

# with SETTINGS [FILTER]: judges that job with those variables.
with() {
    rejudge ".nodes[].networks[].settings = (\"$1\" | split(\" \")) | ${2:-.}"
}

@test "F2: an interface that no node has is named, with those that exist" {
    NCCL_SOCKET_IFNAME=ib9 hydra -n 2 gpumuster --passive
    reasons 0 net-setting.interface:warn:job
    says "NCCL_SOCKET_IFNAME=ib9; the interfaces are"
    save_job
    with NCCL_SOCKET_IFNAME=ib9 '.nodes[].launcher.name = "torchrun"'
    reasons 1 net-setting.nccl-interface:fail:job
    says "such as NCCL_SOCKET_IFNAME=eth0"
    local setting
    for setting in GLOO_SOCKET_IFNAME=eth0,ib9 FI_TCP_IFACE=eth UCX_NET_DEVICES=eth7 NCCL_SOCKET_IFNAME==eth \
        "NCCL_SOCKET_IFNAME=eth0 NCCL_SOCKET_FAMILY=AF_INET6"; do
        with "$setting"
        reasons 0 net-setting.interface:warn:job
    done
    with NCCL_SOCKET_IFNAME=lo
    reasons 0 net-setting.loopback:warn:job
}

@test "NCCL's files count, and the environment wins over them" {
    mkdir nodes/any/root/etc && printf '# ours\nNCCL_SOCKET_IFNAME=ib9\nNCCL_SECRET=x\n' >nodes/any/root/etc/nccl.conf
    on_node
    says "NCCL_SOCKET_IFNAME=ib9" /etc/nccl.conf
    run ! grep SECRET "$REPORT"
    NCCL_SOCKET_IFNAME=lo on_node
    reasons 0
}

@test "F3: a host name that resolves to loopback warns in a torchrun job of several nodes" {
    need_root
    echo "127.0.1.1 own" >hosts
    local inside=(unshare -mu sh -c 'hostname own && mount --bind hosts /etc/hosts && exec "$@"' -
        env TORCHELASTIC_RUN_ID=1 RANK=0 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1)
    launch "${inside[@]}" WORLD_SIZE=2 GROUP_WORLD_SIZE=2 gpumuster --gpus-per-rank all
    same "$(finding net-setting .reason)" net-setting.host-name
    says 127.0.1.1
    rejudge '.nodes[].networks[].settings += ["GLOO_SOCKET_IFNAME=eth0"] | .nodes[].networks[].interfaces = ["eth0=4"]'
    lacks "host name resolves"
    launch "${inside[@]}" WORLD_SIZE=1 GROUP_WORLD_SIZE=1 gpumuster --gpus-per-rank all
    reasons 0
}

@test "F4: 64 MiB of /dev/shm is too little for four NCCL ranks, and enough for MPI's" {
    node any 4
    hydra -n 4 gpumuster
    rejudge '.nodes[0].shm_free_bytes = 67108864'
    reasons 0
    rejudge '.nodes[0] |= (.shm_free_bytes = 67108864 | .launcher.name = "torchrun")'
    reasons 0 limit-low.nccl-shm:warn:job
}

@test "F5: hardware that is left unused warns, and only where the node has it" {
    save_job
    local setting
    for setting in NCCL_IB_DISABLE=1 NCCL_P2P_DISABLE=1 NCCL_NET=Socket UCX_TLS=tcp,sm FI_PROVIDER=tcp; do
        with "$setting" '.nodes[].gpus[].health.nvlinks_active = 18'
        reasons 0 net-setting.unused:warn:job
        with "$setting" '.nodes[] |= (del(.ports) | del(.gpus[].health.nvlinks_active))'
        reasons 0
    done
    with "" '.nodes[].partners[].gbps = 5'
    same "$(finding network-slow .reason)" network-slow.transport
}

@test "F6: patterns, empty lists and settings that fit pass" {
    save_job
    with "UCX_NET_DEVICES=mlx5_[0-3]:1 NCCL_IB_HCA= NCCL_SOCKET_IFNAME=^lo,docker UCX_TLS=rc,sm,cuda FI_PROVIDER=verbs NCCL_IB_DISABLE=0"
    reasons 0
    with "NCCL_IB_HCA=mlx5 NCCL_SOCKET_IFNAME=ib,eth GLOO_SOCKET_IFNAME=eth0 NCCL_NET=IB"
    reasons 0
}

@test "F7: a list that leaves no port that works is named, with those that would" {
    save_job
    local setting
    for setting in NCCL_IB_HCA=mlx5_0:2 NCCL_IB_HCA=^mlx5 UCX_NET_DEVICES=mlx5_1:1 NCCL_IB_HCA=mlx5_1; do
        with "$setting" '.nodes[].ports += [{name: "mlx5_1:1", state: "DOWN"}]'
        says "$setting" "the ports that would work are mlx5_0:1"
    done
    says "mlx5_1:1 is down"
    with FI_PROVIDER=efa
    reasons 0 net-setting.transport:warn:job
    with "" '.nodes[1].networks[].denied = ["mlx5_0"]'
    reasons 0 net-setting.denied:warn:job
    with "" '.nodes[1].networks[].settings = ["NCCL_ALGO=Tree"]'
    reasons 0 net-setting.differs:warn:job
}

@test "F8: Slingshot and EFA are RDMA ports, which NCCL and MPI test" {
    local classes=nodes/any/root/sys/class
    rm -r $classes/infiniband/mlx5_*
    mkdir -p $classes/cxi/cxi0/device/net/hsn0 $classes/drivers/efa
    echo up >$classes/cxi/cxi0/device/net/hsn0/operstate && echo 200000 >$classes/cxi/cxi0/device/net/hsn0/speed
    rdma_port any rdmap0 "4: ACTIVE" 100 hw_counters/rx_drops=3
    mkdir $classes/infiniband/rdmap0/device && ln -s ../../../drivers/efa $classes/infiniband/rdmap0/device/driver
    save_job
    same "$(fact '.nodes[0].ports | map([.name, .active, .rate_gbit, .counters[0].total])')" '[["rdmap0:1",true,100,3],["cxi0:1",true,200,null]]'
    with FI_PROVIDER=cxi
    reasons 0
    rejudge '.options.fabric_implied = true'
    skipped rails "no reliable connection"
}

@test "F1: a slow uplink names two groups, a slow pair the pair, and neither a node" {
    launch gpumuster report "$SOURCE/tests/reports/edited/net-slow-uplink.json"
    reasons 4 network-slow.groups:fail:unknown # it was saved with --exclusive
    same "$(fact .faulty_nodes)" "[]"
    launch gpumuster report "$SOURCE/tests/reports/edited/net-slow-pair.json" --exclusive
    reasons 0 network-slow.pair:warn:unknown
    same "$(finding network-slow '.nodes | length') $(fact .faulty_nodes)" "2 []"
}
