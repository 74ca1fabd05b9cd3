#!/usr/bin/env bats
# A pass rests on evidence: what was not checked is said, beside the verdict.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output
load common

@test "a GPU on which no context can be made fails, and no process is blamed" {
    for error in 2 46; do
        node any 2 1:cudaSetDevice=$error
        on_node
        reasons 4 driver-error.no-context:fail:unknown
        same "$(fact .unfinished)" false
        lacks "another process"
        on_node --exclusive
        reasons 2 driver-error.no-context:fail:node
    done
}

@test "a burn that was asked for and not done fails, at once" {
    node_has any no_cublas=1
    on_node --burn 10m
    same "$status $((elapsed_ms < 20000)) $(finding check-skipped .reason)" "4 1 check-skipped.requested"
    node any 2 1:pid=1 0:pid=1
    on_node --burn 10m
    reasons 4 check-skipped.requested:fail:unknown gpu-busy.process:warn:unknown
}

@test "no answer from NVML is not health" {
    node any 8 3:nvml=999
    on_node --passive --require health
    reasons 4 check-skipped.required:fail:unknown
    on_node --passive
    reasons 0 check-skipped.could-not:warn:unknown
    same "$(fact '.coverage.health')" '{"passed":7,"could_not":1}'
    node any 2
    node_has any nvmlInit_v2=999
    on_node --passive
    reasons 0 check-skipped.could-not:warn:unknown
    says "health: NVML did not start"
}

@test "what was not asked for, and what does not apply, are only listed" {
    on_node --passive
    reasons 0
    same "$(fact '[.coverage | .bandwidth, .burn, .health]')" '[{"not_asked":2},{"not_asked":2},{"passed":2}]'
    node any 1 nvml=3
    on_node
    reasons 0
    same "$(fact .coverage.health)" '{"not_applicable":1}'
}

@test "a GPU that NVML has and CUDA lacks is judged, unless the job hides it" {
    node any 8 3:mig_empty=1 3:remap_failed=1
    on_node --passive
    same "$status $(finding memory-remap .reason)" "2 memory-remap.failed"
    says "8 GPUs"
    CUDA_VISIBLE_DEVICES=0,1 on_node --passive
    reasons 0
    node any 2 1:unlisted=1
    on_node
    reasons 0 gpu-lost.unlisted:warn:unknown
}

@test "an error partway through the list of devices is a finding" {
    node any 4 2:cudaGetDeviceProperties{,_v2}=999 # CUDA 12 has the second name
    on_node
    reasons 4 driver-error.list:fail:unknown
    says "after 2 GPUs"
}

@test "two checks at once take turns, and both fail a slow GPU" {
    for unseen in 0 1; do
        node any 1 read=1000 copy=1000 cudaStreamSynchronize=0.03s pid_namespace=$unseen
        gpumuster --mpi none --exclusive --save first.json 3>&- &
        sleep "0.${unseen}5"
        on_node --exclusive
        reasons 2 bandwidth-low.memory:fail:node
        wait $! && status=0 || status=$?
        REPORT=first.json reasons 2 bandwidth-low.memory:fail:node
    done
}

@test "a check that never gets its turn says so within its deadline" {
    node any 1
    gpumuster --mpi none --burn 60 --save first.json 3>&- &
    until grep -q ^context nodes/any/log; do sleep 0.02; done
    on_node --timeout 3 --exclusive
    kill $! && { wait $! || :; }
    reasons 0 check-skipped.unloaded:warn:unknown
    says "another check kept it"
    ((elapsed_ms < 3000))
}

@test "a report that lacks its facts never passes" {
    echo '{"schema":1,"nodes":[{"hostname":"n"}]}' >bare.json
    launch gpumuster report bare.json
    verdict 4 report-incomplete:fail:unknown
    node any 2 1:ecc=1
    on_node
    for cut in 'del(.nodes[].gpus)' 'del(.nodes[].gpus[].health)'; do
        rejudge "$cut"
        ((status & 4))
        same "$(finding report-incomplete .severity)" fail
    done
}

@test "an empty --gpus is a mistake, and only judged GPUs are counted" {
    on_node --gpus ''
    same "$status" 64
    on_node --gpus 1 --format line
    says "PASS" "1 GPU"
}

@test "every reading of --deep is judged" {
    on_node --deep
    reasons 0
    rejudge '.nodes[0].gpus[1].deep.together_gbps = 0.5'
    reasons 0 bandwidth-low.together:warn:unknown
    rejudge '.nodes[0].gpus[1].deep.memory_gbps = 3'
    reasons 2 bandwidth-low.memory:fail:node
}

@test "a list of devices is held against what each rank sees" {
    hydra -n 2 bash -c 'CUDA_VISIBLE_DEVICES=$MPI_LOCALRANKID exec gpumuster --passive --map 0,1'
    verdict 1 map-invalid:fail:job
}

@test "a failed baseline is refused, and a passive one vouches for no rate" {
    node any 2 1:ecc=1
    on_node --save failed.json
    node any 2
    on_node --passive --save passive.json
    on_node --baseline failed.json
    same "$status" 64
    says "not a passing report" ecc-errors
    node any 2 1:width=8 1:h2d=27 1:d2h=27
    on_node --baseline passive.json
    verdict 2 pcie-degraded:fail:node check-skipped:warn:unknown
    says "vouches for no rate"
}

@test "a node's own report does not stand for the nodes that were expected" {
    hydra_nodes 3 -n 3 gpumuster --mpi none --passive --save %h.json
    launch gpumuster report node1.json --expect-nodes 'node[1-3]'
    verdict 2 node-missing:fail:node
    same "$(fact .faulty_nodes)" '["node2","node3"]'
}

@test "a program without MPI under mpiexec is noted" {
    hydra -n 2 gpumuster --passive --app /bin/true
    verdict 0
    noted app-without-mpi
}

@test "a large message is tried within each node" {
    cat >drop.c <<'END'
        int PMPI_Isend(const void *, int, int, int, int, int, int *);
        int MPI_Isend(const void *data, int count, int type, int to, int tag, int comm, int *request)
        { return PMPI_Isend(data, count, type, count > 1 << 21 ? -1 : to, tag, comm, request); }
END
    cc -shared -fPIC drop.c -o drop.so
    hydra -n 2 "$(on_rank 1 "export LD_PRELOAD=$PWD/drop.so ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0")" gpumuster --passive --timeout 6
    same "$((status & 3)) $(finding ranks-isolated '[.reason, .ranks]')" '1 ["ranks-isolated.large-message",[0]]'
}

@test "a listener that hwloc's GL plug-in would take for a display is named" {
    mkdir -p plugins nodes/any/root/proc/net nodes/any/root/tmp/.X11-unix && touch plugins/hwloc_gl.so
    echo "   0: 00000000:1776 00000000:0000 0A 00000000:00000000" >nodes/any/root/proc/net/tcp
    unset HWLOC_SYNTHETIC
    export HWLOC_PLUGINS_PATH=$PWD/plugins
    openmpi -n 2 gpumuster --passive
    reasons 0 mpi-init-failed.x11:warn:job
    says 6006 HWLOC_COMPONENTS=-gl
    HWLOC_COMPONENTS=-gl openmpi -n 2 gpumuster --passive
    reasons 0
    touch nodes/any/root/tmp/.X11-unix/X6
    openmpi -n 2 gpumuster --passive
    reasons 0
}

@test "a cleared environment is named with one rank on each node" {
    hydra_nodes 2 -n 2 env -i PATH="$PATH" FAKE_NODES="$FAKE_NODES" LD_LIBRARY_PATH="$LD_LIBRARY_PATH" gpumuster --passive --format line
    same "$status" 1
    says "FAIL: launcher-mismatch"
    lacks PASS
}
