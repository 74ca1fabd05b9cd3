#!/usr/bin/env bats
# Topology, affinity, and the binder.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output
load common

# topo "PACKAGES CORES GPUS [KIND]" OPTION...: leaves the JSON where `fact` reads it.
topo() {
    # shellcheck disable=SC2086 # several words
    "$SOURCE/tests/tools/topology" $1 >machine.xml
    gpumuster topo --xml machine.xml --format json --output "$REPORT" "${@:2}"
}

@test "the tree and the matrix use nvidia-smi's terms" {
    topo "2 8 4"
    same "$(fact '.gpus[0].connections | [.["0000:10:00.0", "0000:20:00.0", "0000:11:00.0", "0000:30:00.0", "0000:50:00.0"]]')" '["X","PIX","PIX","NODE","SYS"]'
    same "$(fact '[.gpus[].cpus] | unique')" '["0-7","8-15"]'
    launch gpumuster topo --xml machine.xml
    says "Package 1 NUMA node 1 CPUs 8-15 8 cores Host bridge 0000:48 PCIe switch 0000:49:00.0 GPU4 0000:50:00.0" "GPU1 PIX X NODE NODE SYS"
    topo "2 2 2 nvlink"
    same "$(fact '.gpus[0].connections["0000:40:00.0"]')" NV6
}

@test "AMD GPUs without OS devices, and machines without locality, are read" {
    topo "2 4 2 amd" --ranks 4
    same "$(fact '[.gpus[].vendor] | unique') $(fact '[.placement[].cpus]')" '["amd"] ["0-1","2-3","4-5","6-7"]'
    topo "2 4 2 virtual" --ranks 4
    same "$(fact '[.gpus[] | .cpus, .numa] | unique') $(fact '[.placement[].cpus]')" '[null,"0-7"] ["0-1","2-3","4-5","6-7"]'
}

@test "placement uses GPUs evenly, on cores of each rank's own, with the nearest NIC" {
    topo "2 8 4" --ranks 2
    same "$(fact '[.placement[] | [.pci[5:7], .cpus, .nic]]')" '[["10","0-7","mlx5_0"],["50","8-15","mlx5_2"]]'
    topo "2 8 4" --ranks 4 --gpus-per-rank 2
    same "$(fact '[.placement[].gpus | map(.[5:7]) | add]')" '["1020","3040","5060","7080"]'
    for ranks in 3 8 11 16; do
        topo "2 8 4" --ranks $ranks
        same "$(fact '[.placement | group_by(.pci)[] | length] | max - min <= 1')" true
        same "$(fact '[.placement[].cpus | split("-") | map(tonumber) | range(.[0]; .[-1] + 1)] | length == (unique | length)')" true
        same "$(fact '[.placement[] | (.pci < "0000:50") == (.cpus | split("-")[0] | tonumber < 8)] | all')" true
    done
    topo "2 2 1" --ranks 8
    same "$(fact '[.placement | group_by(.cpus)[] | length]')" '[2,2,2,2]'
}

@test "an export reads the same as people keep it, and a bad one is refused by name" {
    topo "2 2 2 nvlink"
    { printf '\357\273\277' && sed 's/$/\r/' machine.xml; } >windows.xml
    gpumuster topo --xml - --format json <windows.xml | cmp - "$REPORT"
    head -c 900 machine.xml >short.xml && echo '{}' >json.xml && gzip -k machine.xml && truncate -s 65M huge.xml
    for file in short.xml json.xml machine.xml.gz huge.xml absent.xml; do
        launch gpumuster topo --xml $file
        same "$status" 64
        says "$file: "
    done
}

@test "live, NVML adds models and NVLinks" {
    two_sockets 1
    node any 2 nvlinks=18
    launch gpumuster topo
    says "GPU1 0000:20:00.0 NVIDIA H100 80GB HBM3" "GPU0 X NV18"
}

@test "ranks far from their GPUs get a binding that cures it" {
    two_sockets 1
    hydra -bind-to user:1,0 -n 2 gpumuster --passive
    verdict 0 affinity-remote:warn:job
    same "$(finding affinity-remote .fix)" "On nodes like $(hostname): mpiexec -bind-to user:0,1"
    rejudge '.nodes[0].launcher.name = "srun"'
    says "srun --cpu-bind=mask_cpu:0x1,0x2"
    rejudge '.nodes[0].launcher.name = "pals"'
    says "mpiexec --cpu-bind list:0:1"
    rejudge '.nodes[0].layout.devices = []'
    skipped affinity "does not show where a GPU is"
    rejudge '.nodes[0].layout.allowed = "1" | del(.nodes[0].ranks[1])'
    noted affinity-remote
    rejudge '.nodes[0].layout.devices[].cpus = "0-1"'
    verdict 0
    hydra -bind-to user:0,1 -n 2 gpumuster --passive
    verdict 0
}

@test "ranks or threads crowded onto a CPU warn" {
    two_sockets 1
    hydra -n 2 taskset -c 0 gpumuster --passive --ignore affinity-remote
    verdict 0 cpu-oversubscribed:warn:job
    OMP_NUM_THREADS=4 launch taskset -c 0,1 gpumuster --passive
    says "1 rank with 4 threads on 2 CPUs"
}

@test "a far or absent NIC warns, and names the nearest" {
    two_sockets 2
    rdma_port any mlx5_0 "4: ACTIVE" 400
    rdma_port any mlx5_1 "4: ACTIVE" 400
    UCX_NET_DEVICES=mlx5_1:1 launch gpumuster --passive --mpi none
    verdict 0 nic-remote:warn:job
    says "is mlx5_0"
    NCCL_IB_HCA=mlx5 launch gpumuster --passive
    verdict 0
    NCCL_IB_HCA=mlx4_0 launch gpumuster --passive
    verdict 0 nic-remote:warn:job
}

@test "exec makes a --map first job pass" {
    two_sockets 1
    hydra -n 2 gpumuster --map first
    verdict 1 gpu-oversubscribed:fail:job
    for launcher in hydra openmpi; do
        $launcher -n 2 gpumuster exec -- gpumuster --map first
        verdict 0
        same "$(fact '.nodes[0] | [.ranks[].cpus, ([.views[].environment[] | select(test("^CUDA_VIS.*=GPU-"))] | length)]')" '["0","1",2]'
    done
}

@test "exec starts no runtime, and passes arguments and status through" {
    launch gpumuster exec printf '<%s>' --help '' 'a b' '$x'
    same "$status $output $(cat nodes/any/log)" '0 <--help><><a b><$x> '
    launch gpumuster exec -- sh -c 'exit 42'
    same "$status" 42
    run -127 gpumuster exec -- no-such-program
    run -126 gpumuster exec -- ./nodes/any/gpus
    same "$(gpumuster exec -- env | grep -v ^_= | sort)" "$(CUDA_VISIBLE_DEVICES=$(gpumuster exec printenv CUDA_VISIBLE_DEVICES) env | grep -v ^_= | sort)"
    same "$(gpumuster exec -- grep '^Sig[IB]' /proc/self/status)" "$(grep '^Sig[IB]' /proc/self/status)"
}

@test "exec stays inside what is visible, and --env gives an index instead" {
    node any 4
    CUDA_VISIBLE_DEVICES=3,1 hydra -n 2 gpumuster exec --dry-run -- touch ran
    says "local rank 0: GPU 0000:40:00.0" "local rank 1: GPU 0000:20:00.0"
    [ ! -e ran ]
    hydra -n 2 gpumuster exec --env BRT_ADAPTER --gpus-per-rank 2 -- sh -c 'echo "$PMI_RANK:$BRT_ADAPTER:${CUDA_VISIBLE_DEVICES-unset}"'
    same "$(sort <<<"$output" | xargs)" "0:0,1:unset 1:2,3:unset"
}

@test "exec asks CUDA where its numbers may not be NVML's" {
    CUDA_VISIBLE_DEVICES=1 gpumuster exec -- true
    same "$(cat nodes/any/log)" ""
    mkdir pipes && touch pipes/control
    CUDA_MPS_PIPE_DIRECTORY=pipes gpumuster exec -- true
    same "$(cat nodes/any/log)" init
    node any 2 1:name=NVIDIA-L4
    CUDA_VISIBLE_DEVICES=1 CUDA_DEVICE_ORDER=PCI_BUS_ID gpumuster exec -- true
    same "$(cat nodes/any/log)" ""
    CUDA_VISIBLE_DEVICES=1 gpumuster exec -- true
    same "$(cat nodes/any/log)" init
}

@test "exec refuses to oversubscribe, once, unless that is allowed" {
    hydra -n 4 gpumuster exec -- touch ran
    same "$status $(count_of oversubscribe)" "1 1"
    [ ! -e ran ]
    hydra -n 4 gpumuster exec --ranks-per-gpu 2 -- printenv CUDA_VISIBLE_DEVICES
    same "$(sort <<<"$output" | uniq -c | awk '{ print $1 }' | xargs)" "2 2"
    node any 0
    launch gpumuster exec -- touch ran
    same "$status" 1
    launch gpumuster exec --gpus-per-rank 0 -- true
    same "$status" 0
}

@test "exec binds OpenCL devices too" {
    use_pocl
    hydra -n 2 "$BUILD/tests/stage/gpumuster" exec --backend opencl --device-type all --env DEVICE -- printenv DEVICE
    same "$(sort <<<"$output" | xargs)" "0 1"
    hydra -n 2 "$BUILD/tests/stage/gpumuster" exec --device-type all -- "$BUILD/tests/stage/gpumuster" --device-type all --map first --passive
    verdict 0
}
