#!/usr/bin/env bats
# The network test, between network namespaces that each test makes for itself.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; common.bash sets elapsed_ms
load common

setup() {
    common_setup
    need_fake_gpus
    need_mpich
    node any 1
    GPUMUSTER_OPTIONS+=" --passive"
}

# cluster COUNT CHANGE ARGUMENT...: see tests/cli/netns-cluster.
cluster() {
    need_root
    need ip tc
    launch unshare -nm "$SOURCE/tests/cli/netns-cluster" "$@"
}

@test "every node meets two partners, and more with --deep" {
    hydra_nodes 5 -n 5 gpumuster
    verdict 0
    same "$(fact '[.nodes[] | [.partners[].host[4:]] | sort | add]')" '["25","13","24","35","14"]'
    same "$(fact '[.nodes[].partners[] | .gbps > 0 and .latency_us > 0] | all')" true
    GPUMUSTER_OPTIONS="--save $REPORT" hydra_nodes 6 -n 6 gpumuster --deep --gpus-per-rank 0
    same "$(fact '[.nodes[].partners | length] | unique')" '[5]'
}

@test "a healthy network passes, and the NIC that was not used is listed" {
    # Several times, since MPI_Finalize hangs over TCP in only some runs.
    for _ in 1 2 3 4; do
        cluster 4 true gpumuster
        verdict 0
    done
    skipped nics "did not use control"
}

@test "a slow link names its node and not the partners" {
    cluster 4 "tc qdisc add dev data3 root tbf rate 80mbit burst 64k latency 400ms" gpumuster
    verdict 0 network-slow:warn:unknown
    same "$(finding network-slow .nodes)" '["node3"]'
    same "$(fact '[.nodes[].partners[] | select(.host == "node3") | .gbps > 0.005 and .gbps < 0.014] | unique')" '[true]'
    rejudge . --exclusive
    verdict 2 network-slow:fail:node
    rejudge '.nodes[0].partners[0].wrong_words = 3'
    same "$(finding data-corrupt .blame)" unknown
}

# slow_down NODES CHANGE: the jq filter for separate machines, of which those reach 40% of the rest.
slow_down() {
    echo ".nodes[] |= (.boot_id = .hostname | del(.networks) | .hostname as \$own | .partners[] |= (.latency_us = 5 | del(.disturbed)
        | if \$own + .host | test(\"$1\") then .gbps = 4 | $2 else .gbps = 10 end))"
}

@test "a busy node, and one that met only slow partners, are not drained" {
    hydra_nodes 8 -n 8 gpumuster
    rejudge "$(slow_down node3 .)" --exclusive
    verdict 2 network-slow:fail:node
    same "$(fact .faulty_nodes)" '["node3"]'
    rejudge "$(slow_down node3 '.disturbed = true')" --exclusive
    verdict 0 check-skipped:warn:unknown
    skipped network "too busy to tell"
    rejudge "$(slow_down 'node[35]' .)" --exclusive
    verdict 2 network-slow:fail:node network-slow:warn:unknown
    same "$(fact .faulty_nodes)" '["node3","node5"]'
    rejudge "$(slow_down 'node[234]' 'if $own + .host | test("node3") then .gbps = 0.1 else .disturbed = true end')" --exclusive
    same "$(fact .faulty_nodes)" '["node3"]'
}

# strike_on_node1 FIELDS: the jq filter that gives node1's MPI worker one more incident.
strike_on_node1() {
    echo ".nodes[0].incidents += [{id: \"struck\", worker: \"mpi\", rank: 0, $1}]"
}

@test "what follows from a stopped or killed worker is not held against a node's network" {
    hydra_nodes 4 -n 4 gpumuster
    local signs
    local unreached='.nodes[].incidents = [{id: "wait", kind: "stalled", worker: "mpi"}]
        | .nodes[0, 1].ranks[0].reached_by = ["2"] | .nodes[2].ranks[0].reached_by = ["0"]'
    local refused='.nodes[3].addresses = ["192.0.2.4=data"]
        | .nodes[1, 2].incidents = [{id: "abort", kind: "crashed", worker: "mpi", detail: "connect to 192.0.2.4 failed"}]'
    for signs in "$unreached" "$refused"; do
        rejudge "$signs"
        same "$(finding network-slow .nodes)" '["node4"]'
        rejudge "$signs | $(strike_on_node1 'kind: "stalled", stopped: true')"
        same "$(finding network-slow .nodes)" ""
        rejudge "$signs | $(strike_on_node1 'kind: "crashed", detail: "the worker was killed by signal 9 (Killed)"')"
        same "$(finding network-slow .nodes)" ""
    done
}

@test "a cut link ends in time, and names its node" {
    cluster 4 "ip link set data3 nomaster" gpumuster --timeout 6
    ((status != 0 && elapsed_ms < 10000))
    same "$(finding network-slow .nodes) $(fact .faulty_nodes)" '["node3"] ["node3"]'
    nothing_is_left
}
