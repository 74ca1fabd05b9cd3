# A cluster of Soft-RoCE adapters, for a script that tests/cli/guest runs. Each rail has two leaf
# switches, with half of the nodes each, and an uplink between them. On rail R, node N has the
# adapter rxeNR on the interface nicNR, and the switch's end of its cable is portNR.
# All stay in one network namespace, since adapters in any other move no data.

# build_cluster NODES RAILS
build_cluster() {
    NODES=$1 RAILS=$2
    local node rail setting
    for setting in accept_local=1 rp_filter=0 arp_ignore=1; do
        echo "${setting#*=}" | tee /proc/sys/net/ipv4/conf/{all,default}/"${setting%=*}" >/dev/null
    done
    echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
    for ((rail = 0; rail < RAILS; rail++)); do
        echo "link add up0$rail mtu 9000 type veth peer name up1$rail mtu 9000"
        for node in 0 1; do
            echo "link add leaf$node$rail up type bridge"
            echo "link set up$node$rail master leaf$node$rail up"
        done
        for ((node = 1; node <= NODES; node++)); do
            echo "link add nic$node$rail up mtu 9000 type veth peer name port$node$rail mtu 9000"
            echo "link set port$node$rail master leaf$((2 * node > NODES))$rail up"
            echo "address add 10.$rail.0.$node/24 dev nic$node$rail"
        done
    done | ip -batch -
    ip link set lo up
    for ((node = 1; node <= NODES; node++)); do
        mkdir -p "/run/node$node/infiniband"
        echo "boot-$node" >"/run/node$node/boot_id"
        for ((rail = 0; rail < RAILS; rail++)); do
            rdma link add "rxe$node$rail" type rxe netdev "nic$node$rail"
            ln -s "/sys/devices/virtual/infiniband/rxe$node$rail" "/run/node$node/infiniband/"
        done
    done
}

# limit INTERFACE RATE
limit() {
    tc qdisc replace dev "$1" root tbf rate "$2" burst 16k limit 4m
}

# on_nodes COMMAND...: runs it once on each node, as one job, and returns the first rank's status.
# A node has its own name and boot id, and sees only its own adapters.
on_nodes() {
    local node ranks=() meeting
    meeting=$(mktemp -d)
    for ((node = 1; node <= NODES; node++)); do
        # shellcheck disable=SC2016 # for the node's own shell
        NODE=$node RANK=$((node - 1)) WORLD_SIZE=$NODES LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 \
            /run/busybox unshare -mu /run/busybox sh -c 'hostname "node$NODE" &&
            mount --bind "/run/node$NODE/infiniband" /sys/class/infiniband &&
            mount --bind "/run/node$NODE/boot_id" /proc/sys/kernel/random/boot_id &&
            exec "$@"' - "$@" --meet "$meeting" &
        ranks+=($!)
    done
    wait "${ranks[@]:1}"
    wait "${ranks[0]}"
}
