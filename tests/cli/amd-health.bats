#!/usr/bin/env bats
# The condition and speed of AMD's and Intel's GPUs, on stand-ins for sysfs and on edited reports.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets output
load common
load amd

setup() {
    other_vendor_setup
}

teardown() {
    [ -z "${NEIGHBOUR-}" ] || kill "$NEIGHBOUR" 2>/dev/null || :
}

neighbour() {
    "$@" sleep 100 3>&- &
    NEIGHBOUR=$!
}

# bad_pages GPU STATE COUNT
bad_pages() {
    # shellcheck disable=SC2046 # a word for each page
    printf "0x%08x : 0x00001000 : $2\n" $(seq "$3") >"$(gpu_dir "$1")/ras/gpu_vram_bad_pages"
}

@test "a healthy node passes, and the files that a read clears or that sleep are left alone" {
    amd_node 2
    mkfifo "$(gpu_dir 0)"/{xgmi_error,pcie_bw}
    printf 'ue: 0\nce: 4000\n' >"$(gpu_dir 0)/ras/gfx_err_count"
    bad_pages 1 R 200
    site_file any '[all]' 'nvlinks = 18' 'model = gfx942:sramecc+:xnack-'
    on_node --passive --exclusive --require health
    verdict 0
    noted memory-remap
    same "$(fact '.nodes[0].gpus[0] | [.serial, .vbios, .used_bytes, (.health | .ecc_corrected, .xgmi_links, .hive_gpus)]')" \
        '["690","113-M3000100-102",297766912,4000,1,2]'
}

@test "uncorrected errors and a page that cannot be retired drain, also without OpenCL" {
    amd_node 2
    printf 'ue: 2\nce: 0\nde: 0\n' | tee "$(gpu_dir 0)"/ras/{aca_umc,umc_err_count}
    printf 'ue: 1\nce: 0\nde: 0\n' >"$(gpu_dir 0)/ras/aca_xgmi_wafl"
    bad_pages 1 R 3000
    echo "0x00ffffff : 0x00001000 : F" >>"$(gpu_dir 1)/ras/gpu_vram_bad_pages"
    # The second time, the loader is there and is no OpenCL at all.
    mkdir broken && : >broken/libOpenCL.so.1
    for folder in none broken; do
        LD_LIBRARY_PATH=$PWD/$folder:$LD_LIBRARY_PATH on_node --passive
        reasons 2 ecc-errors.block:fail:node memory-remap.unrepairable:fail:node
        says "3 uncorrected ECC errors (umc=2, xgmi_wafl=1)" "serial 690" "1 bad page could not be retired"
    done
    same "$(fact '.nodes[0] | [.views[0].no_opencl, .gpus[0].no_runtime]')" '[true,true]'
}

@test "without OpenCL a passive check passes, and any other says that it put no load on the GPUs" {
    amd_node 2
    node_has any platforms=0
    on_node --passive
    verdict 0
    on_node
    verdict 0 check-skipped:warn:unknown
    says "needs ROCm's OpenCL"
    on_node --deep
    same "$status" 4
}

# with_workers PATH...: puts a gpumuster on PATH that has these GPU workers and no others.
with_workers() {
    rm -rf other && mkdir other
    cp "$BUILD/tests/stage/gpumuster" other/
    ln -s "$BUILD"/tests/stage/gpumuster-{host,kvs} "$@" other/
    PATH=$PWD/other:$PATH
}

@test "a build without CUDA finds a lost GPU, and one without OpenCL either still reads health" {
    amd_node 2
    node_has any omit=0
    with_workers "$BUILD/tests/stage/gpumuster-opencl"
    on_node --passive
    reasons 2 gpu-lost.unreachable:fail:node
    with_workers "$BUILD/tests/headerless/gpumuster-opencl"
    on_node
    verdict 0 check-skipped:warn:unknown
    bad_pages 0 F 1
    on_node --passive
    reasons 2 memory-remap.unrepairable:fail:node
}

@test "a baseline in another partition mode, or with another VBIOS, drains no node" {
    amd_node 3 partitions=2 mode=DPX
    on_node --passive
    cp "$REPORT" good.json
    amd_node 2 partitions=2 mode=DPX
    on_node --passive --baseline good.json
    reasons 2 gpu-count.absent:fail:node
    amd_node 3
    echo 113-M3000100-101 | tee "$(gpu_dir 0)/vbios_version" "$(gpu_dir 1)/vbios_version" "$(gpu_dir 2)/vbios_version"
    on_node --passive --baseline good.json
    reasons 0 node-differs.vbios:warn:unknown
}

@test "what leaves doubt warns or is skipped" {
    amd_node 2
    bad_pages 0 P 1
    bad_pages 1 R 300
    printf 'ue: 0\nce: 0\nde: 3\n' >"$(gpu_dir 0)/ras/umc_err_count"
    on_node --passive --exclusive
    reasons 0 memory-remap.in-use:warn:node memory-remap.many:warn:node
    noted ecc-errors
    rejudge '.nodes[0].gpus[] |= (.integrated = true | .health.pages_retired = 0 | .health.pages_unretired = 1)'
    reasons 0 memory-remap.in-use:warn:node
    rm -r "$(gpu_dir 0)/ras" "$(gpu_dir 1)/ras/gpu_vram_bad_pages"
    echo "Query currently inaccessible" >"$(gpu_dir 1)/ras/umc_err_count"
    on_node --passive
    verdict 0 check-skipped:warn:unknown
    says "ras/umc_err_count: Query currently inaccessible"
    skipped health "keeps no record"
}

@test "a GPU that amdgpu, KFD or the runtime has lost drains, unless something may hide it" {
    amd_node 3
    node_has any omit=1
    on_node --passive
    reasons 2 gpu-lost.unreachable:fail:node
    says "0000:20:00.0" "the runtime does not list it"
    SLURM_JOB_ID=7 on_node --passive
    reasons 0 gpu-lost.unlisted:warn:unknown
    node_has any omit=-1
    rm -r "$(kfd_dir 3)"
    ROCR_VISIBLE_DEVICES=0 on_node --passive
    reasons 2 gpu-lost.unreachable:fail:node
    says "0000:30:00.0" "KFD does not list it"
    on_node --passive --gpus 2
    reasons 2 gpu-lost.unreachable:fail:node
    rm -r "$(kfd_dir '')"[12]
    on_node --passive
    reasons 2 gpu-lost.unreachable:fail:node
    rm "$(gpu_dir 0)/driver" "$(gpu_dir 1)/driver" "$(gpu_dir 2)/driver"
    on_node --passive
    reasons 2 driver-missing.module:fail:node
}

@test "a cgroup, a container's devices and a display adapter lose no GPU" {
    amd_node 3
    bus_gpu any 5 vendor=0x1002 driver=amdgpu
    on_node --passive
    verdict 0
    rm "$FAKE_NODES/any/root/dev/dri/renderD128"
    on_node --passive
    verdict 0
    confine_to 2
    on_node --passive
    verdict 0
    same "$(buses)" 20
    node any 0
    pci_device "$(gpu_dir 0)" 0x1002 0x030000 32.0 16
    on_node --passive
    same "$status" 1
}

@test "links, hives, partition modes and firmware unlike their peers' warn" {
    amd_node 3
    on_node --passive
    cp "$REPORT" base.json
    echo "00 01 00" >"$(gpu_dir 0)/xgmi_num_links"
    echo NPS4 >"$(gpu_dir 1)/current_memory_partition"
    echo 113-M3000100-101 >"$(gpu_dir 2)/vbios_version"
    on_node --passive --exclusive
    reasons 0 xgmi-down.fewer:warn:unknown node-differs.own-partitions:warn:unknown node-differs.own-vbios:warn:unknown
    says "1 link, against 2" "SPX/NPS4, against SPX/NPS1 on 2 GPUs"
    rejudge '.nodes[0].gpus[0].health |= (del(.xgmi_links) | .hive_gpus = 1)'
    verdict 0 xgmi-down:warn:unknown
    # The dies of an MI250X have 6 or 7 links by their place.
    dies='.nodes[0].gpus |= (map(.model = "1002:7408") | .[0].health.xgmi_links = 1)
        | .nodes = [range(3) as $n | .nodes[0] | .hostname = "n\($n)" | .boot_id = "\($n)" | .amdgpu_version = "6.8.5"]'
    rejudge "$dies"
    verdict 0
    rejudge "$dies"' | .nodes[2] |= (.gpus[1].health.xgmi_links = 1 | .gpus[].partition_mode = "CPX/NPS1" | .amdgpu_version = "6.7.0")'
    reasons 0 xgmi-down.fewer:warn:unknown node-differs.partitions:warn:unknown driver-drift.nodes:warn:unknown
}

@test "a busy GPU is not loaded, and a process that has only started ROCm makes none busy" {
    amd_node 2
    neighbour
    kfd_process $NEIGHBOUR 1 0
    on_node --passive --exclusive
    verdict 0
    kfd_process $NEIGHBOUR 1 $((3 << 30))
    echo $((5 << 30)) >"$(gpu_dir 1)/mem_info_vram_used"
    # The stand-in has no clCreateContext, so any load would crash.
    on_node
    verdict 0 gpu-busy:warn:unknown
    says "in use by process $NEIGHBOUR (sleep)" "5120 MiB in use by a process that is not visible"
    mkdir -p "$FAKE_NODES/any/root/proc/self/ns" && : >"$FAKE_NODES/any/root/proc/self/ns/pid"
    on_node
    says "$NEIGHBOUR (not visible from here)"
}

@test "the epilog finds what a job has left on a partition" {
    amd_node 1 partitions=2 mode=DPX
    neighbour env SLURM_JOB_ID=41
    queue=$FAKE_NODES/any/root/sys/class/kfd/kfd/proc/$NEIGHBOUR/queues/0
    mkdir -p "$queue" && echo 5002 >"$queue/gpuid"
    capture_syslog
    cp bin/logger bin/scontrol
    SLURM_JOB_ID=41 SLURM_JOB_UID=$(id -u) SLURM_JOB_GPUS=0,1 launch gpumuster node epilog --passive
    grep -i "state=drain.*GPU 1 (0000:10:00.0/1): job 41 left process $NEIGHBOUR (sleep)" syslog
}

@test "under load, the data is verified and health is read again" {
    amd_node 1 cpu_link=11
    [ -f /etc/OpenCL/vendors/pocl.icd ] || skip "it needs PoCL"
    node_has any memory_mib=48
    mkdir -p "$(gpu_dir 0)/hwmon/hwmon3" && echo 61000 >"$(gpu_dir 0)/hwmon/hwmon3/temp2_input"
    export OPENCL_LAYERS=$BUILD/tests/amd/libOpenCL.so.1 OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_DEVICES=pthread
    LD_LIBRARY_PATH=$BUILD/tests/stage on_node
    [ "$(fact '.nodes[0].views[0].cpu_devices')" = null ] || skip "this OpenCL loader has no layers"
    same "$status $(fact '.nodes[0].gpus[0] | [.name, .measured.h2d_gbps > 0, .measured.disturbed, .health.celsius]')" '0 ["AMD Instinct MI300X",true,null,61]'
}

# speeds REPORT FILTER [OPTION...]: judges one of the edited reports, changed by a filter on each GPU.
speeds() {
    jq ".nodes[].gpus[] |= ($2)" "$SOURCE/tests/reports/edited/$1.json" >changed.json
    launch gpumuster report changed.json "${@:3}"
}

@test "memory far under the published speed warns, and the site file can be stricter" {
    for name in mi300x mi300a mi300x-and-mi308x; do
        speeds $name .
        verdict 0
    done
    speeds mi300x-all-quarter . --exclusive
    reasons 0 bandwidth-low.published:warn:unknown
    named='.target = .name | .name = "AMD Instinct MI300X" | .model = "1002:74a1" | .health = {read: true, ecc_uncorrected: 0}'
    speeds mi300x "$named | .measured.copy_gbps = 2000"
    says "memory copy 2000.0 GB/s against 4177 on a healthy AMD Instinct MI300X"
    speeds mi300x-all-quarter "$named | .slice = true"
    verdict 0
    speeds mi300x-all-quarter "$named | .model = \"1002:74a2\""
    verdict 0
    speeds mi300x "$named | .measured.copy_gbps -= (if .index == 3 then 900 else 0 end)"
    reasons 0 bandwidth-low.unlike:warn:unknown
    printf '[all]\nmin_copy_gbps = 4500\n' >site.conf
    speeds mi300x "$named" --site site.conf
    reasons 2 bandwidth-low.memory:fail:node
    speeds mi300x "$named" --baseline "$SOURCE/tests/reports/edited/mi300x.json"
    verdict 0
}

@test "an Intel GPU's link is the one above its own switch, and a tile has a speed of its own" {
    speeds max1550-all-x4 .
    reasons 0 pcie-degraded.far-below:warn:unknown
    healthy='.measured |= (.links[1].width = 16 | .h2d_gbps = 54 | .d2h_gbps = 54)'
    speeds max1550-all-x4 "$healthy"
    verdict 0
    says "Gen5 x16"
    speeds max1550-all-x4 "$healthy | .measured.copy_gbps = 300"
    reasons 0 bandwidth-low.published:warn:unknown
    intel_node 2
    echo 4 >"$FAKE_NODES/any/root/sys/bus/pci/devices/0000:2a:00.0/current_link_width"
    on_node --passive
    says "the link above switch 0000:2a:00.0"
}
