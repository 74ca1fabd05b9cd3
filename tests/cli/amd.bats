#!/usr/bin/env bats
# Which of AMD's and Intel's GPUs a rank has, on stand-ins for their OpenCL platforms and sysfs.
# shellcheck disable=SC2016,SC2154 # wrappers expand their own variables; bats sets output
load common
load amd

setup() {
    other_vendor_setup
    GPUMUSTER_OPTIONS+=" --passive"
}

# As where sysfs does not show KFD.
without_kfd() {
    node any 0
    for index in 0 1 2 3; do bus_gpu any $index vendor=0x1002 driver=amdgpu; done
}

# sees SETTING...: the buses of the GPUs that a rank has under these variables.
sees() {
    launch env "$@" gpumuster --mpi none --gpus-per-rank all >/dev/null
    fact '[.nodes[0].views[0].gpus[]?[5:7]] | join(" ")'
}

@test "HIP's variables count within ROCm's, and CUDA's stands in for HIP's own" {
    amd_node 4
    for platforms in 1 0; do
        node_has any platforms=$platforms
        same "$(sees CUDA_VISIBLE_DEVICES=2,3)" "30 40"
        same "$(sees ROCR_VISIBLE_DEVICES=3,1 CUDA_VISIBLE_DEVICES=1)" 20
        same "$(sees HIP_VISIBLE_DEVICES=3,3,0 CUDA_VISIBLE_DEVICES=1 GPU_DEVICE_ORDINAL=2)" "40 10"
        same "$(sees ROCR_VISIBLE_DEVICES=GPU-000000000000a002,0 HIP_VISIBLE_DEVICES=GPU-000000000000a002)" 30
    done
    same "$(sees 'ROCR_VISIBLE_DEVICES= 0x2,gpu-000000000000A001,2,0')" "30 20"
    same "$(sees ROCR_VISIBLE_DEVICES=GPU-0000)" ""
}

@test "variables that leave HIP no GPU fail the job, and the one at fault is quoted" {
    amd_node 4
    CUDA_VISIBLE_DEVICES=2,3 ROCR_VISIBLE_DEVICES=2,3 on_node
    verdict 1 gpu-hidden:fail:job
    says "CUDA_VISIBLE_DEVICES='2,3'" "counts from 0 within ROCR_VISIBLE_DEVICES='2,3'"
    HIP_VISIBLE_DEVICES='' CUDA_VISIBLE_DEVICES=1 on_node
    verdict 1 gpu-hidden:fail:job
    says "HIP_VISIBLE_DEVICES='' is set and empty"
    ROCR_VISIBLE_DEVICES=1,9,2 on_node
    verdict 0 gpu-hidden:warn:job
    says "ends at the entry '9'"
    # A wrapper has narrowed what Slurm granted, and has left Slurm's other variables.
    ROCR_VISIBLE_DEVICES=2 CUDA_VISIBLE_DEVICES=0,1,2,3 GPU_DEVICE_ORDINAL=0,1,2,3 on_node
    verdict 0
    confine_to 3
    HIP_VISIBLE_DEVICES=2 SLURM_JOB_ID=7 on_node
    verdict 1 gpu-hidden:fail:job
}

@test "a GPU that two platforms offer counts once" {
    amd_node 4
    node_has any platforms=2
    hydra -n 4 gpumuster --gpus-per-node 4
    verdict 0
    same "$(fact '.nodes[0].gpus | length') $(buses)" "4 10 20 30 40"
    says "4 x AMD Instinct MI300X gfx942:sramecc+:xnack- SPX/NPS1"
}

@test "without KFD, the PCI domain comes from the bus, and twins in two domains are kept apart" {
    without_kfd
    devices=$(node_dir any)/root/sys/bus/pci/devices
    for domain in 1 2; do
        pci_device "$devices/000$domain:c1:00.0" 0x1002 0x038000 32.0 16
        ln -s ../../drivers/amdgpu "$devices/000$domain:c1:00.0/driver"
        on_node
        verdict 0
        ((domain > 1)) || same "$(fact '.nodes[0].gpus[4].pci')" 0001:c1:00.0
    done
    same "$(fact '[.nodes[0].gpus[].id] | unique | length')" 6
}

@test "without KFD, each of AMD's variables gives ranks GPUs of their own, the same one, or none" {
    without_kfd
    for variable in ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL HIP_VISIBLE_DEVICES; do
        for anonymous in 0 1; do
            node_has any anonymous=$anonymous
            hydra -n 2 bash -c "$variable=\$MPI_LOCALRANKID exec gpumuster --map first"
            verdict 0
            hydra -n 2 env $variable=1 gpumuster --ranks-per-gpu 1
            verdict 1 gpu-oversubscribed:fail:job
        done
        launch env $variable=7 gpumuster
        verdict 1 gpu-hidden:fail:job
        says "$variable='7'"
    done
}

@test "MI300A that differ only in their PCI domain get their addresses, and no PCIe link is judged" {
    amd_node 4 model=74a0 domains=1 cpu_link=11
    echo 4 >"$FAKE_NODES/any/root/sys/bus/pci/devices/0001:02:00.0/current_link_width"
    hydra -n 4 bash -c 'ROCR_VISIBLE_DEVICES=$((3 - MPI_LOCALRANKID)) exec gpumuster'
    verdict 0
    same "$(fact '[.nodes[0].ranks[].gpu[:4]] | join(" ")')" "0003 0002 0001 0000"
    same "$(fact '.nodes[0].gpus[2] | [.name, .pci, .index, .coherent, .multiprocessors]')" '["AMD Instinct MI300A","0002:02:00.0",2,true,304]'
    node_has any omit=1
    on_node
    verdict 2 gpu-lost:fail:node
    says "amdgpu holds 4 GPUs, and the runtime lists 3"
}

@test "partitions are slices, each of which can have a rank" {
    amd_node 2 partitions=2 mode=DPX
    hydra -n 4 gpumuster --gpus-per-node 4
    verdict 0
    same "$(fact '[.nodes[0].gpus[] | select(.slice) | .id[5:]] | join(" ")')" "10:00.0/0 10:00.0/1 20:00.0/0 20:00.0/1"
    for stated in 2 4; do
        site_file any '[all]' "gpus = $stated"
        on_node
        verdict 0
    done
    site_file any '[all]' 'gpus = 3'
    on_node
    reasons 2 gpu-count.absent:fail:node
    site_file any
    confine_to 3
    on_node
    verdict 0
    same "$(fact '.nodes[0].gpus | map([.id, .slice, .index])')" '[["0000:20:00.0/0",true,0]]'
}

@test "exec narrows the outer variable, renumbers those within it, and needs no OpenCL" {
    amd_node 4 order='2 0 3 1'
    node_has any platforms=0
    show='echo "$PMI_RANK:$ROCR_VISIBLE_DEVICES:${HIP_VISIBLE_DEVICES-}:${CUDA_VISIBLE_DEVICES-}"'
    ROCR_VISIBLE_DEVICES=1,2,3 HIP_VISIBLE_DEVICES=2,0 hydra -n 2 gpumuster exec -- sh -c "$show"
    same "$(sort <<<"$output" | xargs)" "0:3:0: 1:1:0:"
    for option in --ranks-per-gpu=1 --env=HIP_VISIBLE_DEVICES; do
        CUDA_VISIBLE_DEVICES=2,3 hydra -n 2 gpumuster exec $option -- sh -c "$show"
        same "$(sort <<<"$output" | xargs)" "0:2::0 1:3::0"
    done
    CUDA_VISIBLE_DEVICES=-1 launch gpumuster exec -- touch ran
    same "$status" 1
    [ ! -e ran ]
    node_has any platforms=1
    GPU_DEVICE_ORDINAL=0,1,2,3 hydra -n 4 gpumuster exec -- gpumuster --map first
    verdict 0
    same "$(buses)" "30 10 40 20"
    CUDA_VISIBLE_DEVICES=3,1 hydra -n 2 gpumuster exec --backend opencl -- sh -c "$show"
    same "$(sort <<<"$output" | xargs)" "0:3::0 1:1::0"
}

@test "exec leaves a task of Flux on the GPU that it was given" {
    amd_node 4
    CUDA_VISIBLE_DEVICES=3 FLUX_JOB_ID=f1 FLUX_JOB_SIZE=4 FLUX_TASK_RANK=2 FLUX_TASK_LOCAL_ID=2 launch gpumuster exec --dry-run -- true
    same "$status" 0
    says "GPU 0000:40:00.0"
    lacks ROCR
}

@test "topo has KFD's numbers, partitions and xGMI links, and spreads ranks over whole GPUs first" {
    amd_node 2 partitions=2 mode=DPX order='1 0'
    launch gpumuster topo --ranks 2
    says "GPU2-3 0000:10:00.0 AMD Instinct MI300X (2 partitions)" "GPU0-1 X XGMI" "0 GPU0 0000:20:00.0" "1 GPU2 0000:10:00.0"
}

@test "Intel's tiles are slices, and a job that has fewer than it expects does not drain the node" {
    intel_node 2
    hydra -n 4 gpumuster --gpus-per-node 4
    verdict 0
    same "$(buses) $(fact '[.nodes[0].gpus[].slice] | all')" "10 10 20 20 true"
    ZE_AFFINITY_MASK=1,2 on_node --gpus-per-node 4
    reasons 1 gpu-count.fewer:fail:job
    same "$(fact '.nodes[0].gpus | map([.index, .slice])')" '[[1,true],[2,true]]'
    node_has any tiles=1 omit=1
    on_node
    reasons 0 gpu-lost.unlisted:warn:unknown
}

@test "Intel's mask does not reorder, so exec names the GPU whose cores it gives" {
    intel_node 2
    ZE_AFFINITY_MASK=3,9,0 hydra -n 2 gpumuster exec --dry-run -- true
    [[ $(grep 'GPU 0000:10:00.0' <<<"$output") == *ZE_AFFINITY_MASK=0\ * ]]
    [[ $(grep 'GPU 0000:20:00.0' <<<"$output") == *ZE_AFFINITY_MASK=3\ * ]]
}

@test "an Intel GPU on bus 0 counts, and the one inside the CPU does not" {
    node any 0
    for address in 00:02.0 00:05.0; do pci_device "$FAKE_NODES/any/root/sys/bus/pci/devices/0000:$address" 0x8086 0x038000 32.0 16; done
    on_node
    same "$(fact '[.nodes[0].bus[].pci]')" '["0000:00:05.0"]'
    verdict 2 driver-missing:fail:node
}

@test "a user outside the group of /dev/kfd is told the group and the mode" {
    amd_node 2
    root=$FAKE_NODES/any/root
    mkdir "$root/etc" && echo "render:x:$(id -g):" >"$root/etc/group"
    chmod 060 "$root/dev/kfd"
    # Root gets past any mode, unless it gives that right up.
    without_rights=()
    [ "$(id -u)" != 0 ] || without_rights=(setpriv --bounding-set -dac_override)
    ! "${without_rights[@]}" sh -c ': >>"$0"' "$root/dev/kfd" || skip "a file's mode does not bind this user"
    SLURM_JOB_ID=7 launch "${without_rights[@]}" gpumuster --mpi none
    verdict 1 device-denied:fail:job
    says "/dev/kfd has group render and mode 0060" "added to the group render"
    lacks "Request GPUs"
    chmod 660 "$root/dev/kfd"
    confine_to
    SLURM_JOB_ID=7 on_node
    verdict 1 device-denied:fail:job
    says "Request GPUs"
}
