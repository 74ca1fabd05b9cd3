# Describes nodes with AMD's and Intel's GPUs to the stand-ins, in the files of Linux 6.12.
# shellcheck disable=SC2016 # jq expands its own variables

other_vendor_setup() {
    common_setup
    [ -f "$BUILD/tests/amd/libOpenCL.so.1" ] || skip "it needs the OpenCL headers"
    LD_LIBRARY_PATH=$BUILD/tests/amd:$LD_LIBRARY_PATH
}

# The folder of the Nth GPU of the node "any", and of a node of its KFD.
gpu_dir() {
    echo "$FAKE_NODES/any/root/sys/bus/pci/devices/0000:$(($1 + 1))0:00.0"
}
kfd_dir() {
    echo "$FAKE_NODES/any/root/sys/class/kfd/kfd/topology/nodes/$1"
}

# amd_node COUNT [WORD...]: the node "any", with healthy MI300X in one hive. KFD's node N + 1 is the
# Nth GPU or partition. Words: model=, target=, partitions=, mode=, cpu_link= (11 for xGMI), domains=1
# (the GPUs differ only in their PCI domain, and have no UUID), order= (KFD's, as "2 0 1").
amd_node() {
    local model=74a1 target=90402 partitions=1 mode=SPX cpu_link=2 domains=0 order='' word
    for word in "${@:2}"; do local "${word?}"; done
    node any 0
    local root=$FAKE_NODES/any/root number=0 index part dir domain bus kfd peer links
    mkdir -p "$root"/{dev/dri,sys/class/kfd/kfd/{proc,topology/nodes/0},sys/bus/pci/drivers/amdgpu}
    : >"$root/dev/kfd"
    printf 'cpu_cores_count 2\nsimd_count 0\n' >"$root/sys/class/kfd/kfd/topology/nodes/0/properties"
    printf -v links '01 %.0s' $(seq 2 "$1")
    for index in ${order:-$(seq 0 $(($1 - 1)))}; do
        domain=$((domains * index)) bus=$((domains ? 2 : (index + 1) * 16))
        printf -v dir '%s/sys/bus/pci/devices/%04x:%02x:00.0' "$root" $domain $bus
        pci_device "$dir" 0x1002 0x120000 32.0 16
        mkdir "$dir/ras"
        ln -s "$root/sys/bus/pci/drivers/amdgpu" "$dir/driver"
        for word in "device=0x$model" "current_compute_partition=$mode" current_memory_partition=NPS1 "serial_number=69$index" \
            vbios_version=113-M3000100-102 mem_info_vram_used=297766912 pcie_replay_count=0 "xgmi_num_links=00 $links"; do
            echo "${word#*=}" >"$dir/${word%%=*}"
        done
        printf 'ue: 0\nce: 0\nde: 0\n' >"$dir/ras/umc_err_count"
        printf 'ue: 0\nce: 0\n' >"$dir/ras/gfx_err_count"
        : >"$dir/ras/gpu_vram_bad_pages"
        for ((part = 0; part < partitions; part++)); do
            kfd=$root/sys/class/kfd/kfd/topology/nodes/$((++number))
            eval mkdir -p '"$kfd"'"/io_links/{0..$1}"
            echo $((5000 + number)) >"$kfd/gpu_id"
            : >"$root/dev/dri/renderD$((127 + number))"
            printf '%s %s\n' cpu_cores_count 0 simd_count $((1216 / partitions)) simd_per_cu 4 gfx_target_version "$target" \
                vendor_id 4098 device_id $((16#$model)) location_id $((bus * 256 + part)) domain $domain \
                drm_render_minor $((127 + number)) hive_id 15188982192727901047 \
                unique_id $((domains ? 0 : 16#a000 + index)) >"$kfd/properties"
            printf 'type %s\nnode_to 0\n' "$cpu_link" >"$kfd/io_links/0/properties"
            for ((peer = 1; peer <= $1; peer++)); do
                printf 'type 11\nnode_to %s\n' $((peer * partitions)) >"$kfd/io_links/$peer/properties"
            done
        done
    done
}

# confine_to NODE...: as a device cgroup does, leaves only these nodes of KFD readable.
confine_to() {
    local file number
    for file in "$(kfd_dir '')"[1-9]*/properties; do
        number=${file%/*} number=${number##*/}
        [[ " $* " != *" $number "* ]] || continue
        rm "$file"
        ln -sf absent "$FAKE_NODES/any/root/dev/dri/renderD$((127 + number))"
    done
}

# kfd_process PID NODE BYTES: a process that has started ROCm, and holds that much on that node.
kfd_process() {
    mkdir -p "$FAKE_NODES/any/root/sys/class/kfd/kfd/proc/$1"
    echo "$3" >"$FAKE_NODES/any/root/sys/class/kfd/kfd/proc/$1/vram_$((5000 + $2))"
}

# intel_node COUNT: the node "any", with Max 1550 of two tiles each. Each hangs behind a switch of its
# own, inside which its link claims to be Gen1 x1.
intel_node() {
    local index dir
    node any 0
    node_has any tiles=2
    for ((index = 0; index < $1; index++)); do
        bus_gpu any $index vendor=0x8086 driver=i915 switch_width=16
        dir=$(gpu_dir $index)
        echo 0x0bd6 >"$dir/device"
        echo "2.5 GT/s PCIe" | tee "$dir"/{current,max}_link_speed >/dev/null
        echo 1 | tee "$dir"/{current,max}_link_width >/dev/null
    done
}

# The buses of the ranks' GPUs.
buses() {
    fact '.nodes[0] | [.ranks[].gpu as $id | .gpus[] | select(.id == $id) | .pci[5:7]] | join(" ")'
}
