#!/usr/bin/env bats
# Writing and judging Slurm's gres.conf.
# shellcheck disable=SC2016,SC2154 # jq and wrappers expand their own variables; bats sets output
load common
load amd
load slurm

setup_file() {
    :
}

# Two sockets of four cores and two GPUs each. The even CPUs are on the first, and the driver has
# numbered the GPUs backwards, so neither CPU numbers nor the bus's order give the right file.
setup() {
    common_setup
    need_fake_gpus
    export SLURMD_NODENAME=gpu07
    use_topology 2 4 2
    sed -E -i '/type="(Core|PU|Package|NUMANode)"/ {
        s/"0x0000000f"/"0x55"/g; s/"0x000000f0"/"0xaa"/g
        /type="(Core|PU)"/ { '"$(interleave)"' } }' live.xml
    nvidia_node 3 2 1 0
}

interleave() {
    local core cpu
    for core in 0 1 2 3 4 5 6 7; do
        cpu=$((core % 4 * 2 + core / 4))
        printf 's/os_index="%d" cpuset="0x%08x" complete_cpuset="[^"]*"/os_index="%d" cpuset="0x%x" complete_cpuset="0x%x"/; ' \
            $core $((1 << core)) $cpu $((1 << cpu)) $((1 << cpu))
    done
}

use_topology() {
    "$SOURCE/tests/tools/topology" "$@" >live.xml
    unset HWLOC_SYNTHETIC
    export HWLOC_XMLFILE=$PWD/live.xml HWLOC_THISSYSTEM=1
}

# nvidia_node MINOR...: the GPUs have the words in $WORDS.
nvidia_node() {
    local bus=0 minor folder
    # shellcheck disable=SC2086 # several words
    node any $# ${WORDS-}
    for minor; do
        folder=$FAKE_NODES/any/root/proc/driver/nvidia/gpus/0000:$((++bus))0:00.0
        mkdir -p "$folder"
        printf 'Model: \t\t A GPU\nIRQ:   \t\t 16\nDevice Minor: \t %s\nGPU Excluded:\t No\n' "$minor" >"$folder/information"
    done
}

# judge LINE...
judge() {
    printf '%s\n' "$@" >gres.conf
    launch gpumuster topo --gres gres.conf
}

# finds STATUS [SEVERITY:KEY...]: of the last file.
finds() {
    same "$status $(sed -nE 's/^(FAIL|WARN) ([^ ]*: )?([A-Za-z]+)=.*/\1:\3/p' <<<"$output" | xargs)" "$1 ${*:2}"
}

@test "the lines have the driver's files and Slurm's core numbers, and pass" {
    launch gpumuster topo --format gres --output gres.conf
    same "$(<gres.conf)" "# In slurm.conf: GresTypes=gpu, and for the node Gres=gpu:h100:4
NodeName=gpu07 Name=gpu Type=h100 File=/dev/nvidia[0-1] Cores=4-7 Flags=nvidia_gpu_env
NodeName=gpu07 Name=gpu Type=h100 File=/dev/nvidia[2-3] Cores=0-3 Flags=nvidia_gpu_env"
    launch gpumuster topo --gres gres.conf
    finds 0
    says "PASS: no problem in gres.conf for the 4 GPUs of gpu07."
    launch gpumuster topo --gres gres.conf --host gpu08
    finds 2 FAIL:NodeName
}

@test "a real Slurm takes the lines, and gives a job the GPU of its socket" {
    slurm_can_run || skip "it needs root, Slurm and munge"
    folder=$BATS_FILE_TMPDIR/cluster
    mkdir -p "$folder"
    # Slurm wants the files to exist.
    gpumuster topo --format gres --host 'node[1-2]' | sed "s|/dev/|$folder/|" >"$folder/gres.conf"
    NODE_SETTINGS="Sockets=2 CoresPerSocket=4 ThreadsPerCore=1 $(grep -o 'Gres=.*' "$folder/gres.conf")" start_cluster
    export SLURM_CONF=$CLUSTER/slurm.conf
    slurm sinfo -h -N -o '%N %T %G'
    same "$output" $'node1 idle gpu:h100:4(S:0-1)\nnode2 idle gpu:h100:4(S:0-1)'
    slurm srun -w node1 -n 1 -c 4 --gres=gpu:h100:2 --gres-flags=enforce-binding sh -c 'scontrol -d show job $SLURM_JOB_ID'
    [[ $output =~ CPU_IDs=0-3\ .*IDX:2-3 || $output =~ CPU_IDs=4-7\ .*IDX:0-1 ]]
    same "$(grep -ih 'error.*gres' "$CLUSTER"/*.log)" ""
}

teardown() {
    teardown_file
}

@test "Cores on the wrong socket, or given as CPU numbers, fail with the right ones" {
    judge "Name=gpu File=/dev/nvidia[0-1] Cores=0-3" "Name=gpu File=/dev/nvidia[2-3] Cores=0,2,4,6"
    finds 2 FAIL:Cores FAIL:Cores
    says "gres.conf:1: Cores=: 0-3 is on another socket than /dev/nvidia[0-1]; write Cores=4-7" \
        "gres.conf:2: Cores=: 0,2,4,6 is partly on another socket" "these look like CPU numbers"
    judge "Name=gpu File=/dev/nvidia[0-1] CPUs=4-7,12-15" "Name=gpu File=/dev/nvidia[2-3] Cores=first"
    finds 2 FAIL:Cores FAIL:Cores
    says "goes beyond the node's cores, 0-7" "'first' is no list of cores"
    launch gpumuster topo --gres gres.conf --format json --output "$REPORT"
    same "$(fact '[.verdict, .problems[1].place, .problems[1].key]')" '["fail","gres.conf:2","Cores"]'
}

@test "a file that is no GPU's or is named twice fails, and a GPU that is left out warns" {
    judge "Name=gpu File=/dev/nvidia[1-4]"
    finds 2 FAIL:File WARN:File
    says "no GPU of this node has /dev/nvidia4; theirs are /dev/nvidia[0-3]" "no line has /dev/nvidia0"
    judge "Name=gpu File=/dev/nvidia[0-2]" "Name=gpu File=/dev/nvidia[2-3] Count=4"
    finds 2 FAIL:File FAIL:Count
    judge "Name=gpu File=/dev/nvidia[0,2-3]"
    finds 0 WARN:File
}

@test "a Type fails only if it names another model, or AutoDetect would not find it" {
    local type
    for type in h100 H100_80GB nvidia_h100_80gb_hbm3 hopper tesla big a3 p5 gh100 h100sxm5; do
        judge "Name=gpu Type=$type File=/dev/nvidia[0-3]"
        finds 0
    done
    for type in a100 nvidia_h200 h100_94gb; do
        judge "Name=gpu Type=$type File=/dev/nvidia[0-1]" "Name=gpu Type=h100 File=/dev/nvidia[2-3]"
        finds 2 FAIL:Type
    done
    says "h100_94gb names another model than /dev/nvidia[0-1], NVIDIA H100 80GB HBM3; write Type=h100"
    judge AutoDetect=nvml "Name=gpu Type=hopper"
    finds 2 FAIL:Type
    judge AutoDetect=nvml "NodeName=gpu07 AutoDetect=off Name=gpu Type=hopper File=/dev/nvidia[0-3]"
    finds 0
    for type in NVIDIA_GH200_120GB:h100 NVIDIA_GH200_480GB:gh200_96gb NVIDIA_GB200:b200 NVIDIA_L40S:l40 NVIDIA_PG506-232:a100; do
        WORDS=name=${type%:*} nvidia_node 3 2 1 0
        judge "Name=gpu Type=${type#*:} File=/dev/nvidia[0-3]"
        finds 0
    done
}

@test "what sites write for a healthy node passes" {
    judge AutoDetect=nvml
    finds 0
    judge "Name=gpu File=/dev/nvidia[0-3] Cores=0-7" "Name=mps Count=400 File=/dev/nvidia[0-3]" "Name=nic File=/dev/infiniband/uverbs0"
    finds 0
    judge "Name=gpu File=/dev/nvidia"{0\ Cores=4-5,1\ Cores=6-7,2\ Cores=0-1,3\ Cores=2-3}
    finds 0
    judge "Name=gpu File=/dev/nvidia[0-2]" "Name=gpu Type=h100_1g.10gb MultipleFiles=/dev/nvidia3,/dev/nvidia-caps/nvidia-cap"{[12-13],[21-22]}
    finds 0
    mkdir parts && printf 'nodename = gpu[01-08] NAME=gpu Type="h100" \\\r\n\tFile=/dev/nvidia[0-3] # all\r\n' >parts/h100.conf
    judge $'\xef\xbb\xbf# The cluster' "" "NodeName=gpu[09-16],viz1 Name=gpu Type=a100 File=/dev/nvidia[0-7] Cores=0-63" "Include parts/h100.conf"
    finds 0
    printf 'Name=gpu File=/dev/nvidia[0-1]\rName=gpu File=/dev/nvidia[2-3]\r' >gres.conf
    launch gpumuster topo --gres gres.conf
    finds 0
}

@test "a file that Slurm could not read is refused with its line" {
    local row
    for row in "Name=gpu Fiel=/dev/nvidia0|no key 'Fiel'" "Name=gpu Cores=0, 1|'1' is not KEY=VALUE" 'Type="h100|not closed' \
        "Name=gpu File=/dev/nvidia[0-3|" "Include gres.conf|form a loop"; do
        judge "# one" "${row%|*}"
        same "$status" 64
        says "gres.conf:2: " "${row#*|}"
    done
    launch gpumuster topo --gres absent.conf
    same "$status" 64
    launch gpumuster topo --gres gres.conf --output gres.conf
    says "would overwrite"
    launch gpumuster --format gres
    says "only topo has the format gres"
}

@test "unlike models get types of their own, and MIG is left to AutoDetect" {
    WORDS="name=NVIDIA_A100-SXM4-80GB 0:name=NVIDIA_A100-SXM4-40GB 3:slice=1" nvidia_node 0 1 2 3
    launch gpumuster topo --format gres
    says "0000:40:00.0 is left out: its MIG slices need AutoDetect=nvml" "Gres=gpu:nvidia_a100-sxm4-40gb:1,gpu:nvidia_a100-sxm4-80gb:2" \
        "Type=nvidia_a100-sxm4-80gb File=/dev/nvidia1 Cores=0-3" "File=/dev/nvidia2 Cores=4-7"
}

@test "an export does not tell the files, so it says so and only warns of them" {
    launch gpumuster topo --xml live.xml --format gres
    says "the usual order is assumed" "Name=gpu File=/dev/nvidia[0-1] Cores=0-3"
    lacks NodeName
    echo "Name=gpu File=/dev/nvidia[0-3] Cores=0-3" >gres.conf
    launch gpumuster topo --xml live.xml --gres gres.conf
    finds 0 WARN:Cores
}

@test "AMD's partitions have a render node each, and a cgroup makes no file wrong" {
    use_topology 2 4 1 amd
    amd_node 2 partitions=2 mode=DPX order="1 0"
    mkdir -p "$(gpu_dir 0)/drm/card2"
    launch gpumuster topo --format gres
    says "Gres=gpu:mi300x:4" "File=/dev/dri/renderD[128-129] Cores=4-7 Flags=amd_gpu_env" "File=/dev/dri/renderD[130-131] Cores=0-3"
    judge "Name=gpu Type=mi300 File=/dev/dri/renderD[128-129] Cores=4-7" "Name=gpu File=/dev/dri/card2 Cores=0-3"
    finds 0
    confine_to 1 2
    judge "Name=gpu File=/dev/dri/renderD[128-131]"
    finds 0 WARN:File
}
