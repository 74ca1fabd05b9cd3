#!/usr/bin/env bats
# Exports of machines unlike a plain NVIDIA node, and of other makers than this hwloc.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets output
load common

setup() {
    common_setup
}

topology() {
    "$SOURCE/tests/tools/topology" "$@"
}

# topo OPTION...: reads machine.xml, and leaves the JSON where `fact` reads it.
topo() {
    gpumuster topo --xml machine.xml --format json --output "$REPORT" "$@"
}

# edit FILTER...: changes machine.xml with sed.
edit() {
    sed -E -i "$@" machine.xml
}

# set_of FIRST COUNT
set_of() {
    printf '0x%08x' $((((1 << $2) - 1) << $1))
}

# part TYPE INDEX FIRST_CPU CPUS NODES [ATTRIBUTES]: opens an object.
part() {
    local cpus
    cpus=$(set_of "$3" "$4")
    echo "<object type=\"$1\" os_index=\"$2\" cpuset=\"$cpus\" complete_cpuset=\"$cpus\" nodeset=\"$5\" complete_nodeset=\"$5\" ${6-}>"
}

# function_at BUS TYPE OS_DEVICE OS_TYPE NUMBER
function_at() {
    printf '<object type="PCIDev" pci_busid="0000:%02x:00.0" pci_type="%s [0000:0000] 00">' "$1" "$2"
    echo "<object type=\"OSDev\" gp_index=\"$5\" name=\"$3\" osdev_type=\"$4\"/></object>"
}

# cray NUMA...: one package of four NUMA nodes, each with two groups of two cores. In the nodes named,
# in ROCm's order, each group has an MI250X die, and the second also a Slingshot adapter.
cray() {
    local numa half core nodes order=("$@") nth dies='' bus
    printf '%s\n' '<?xml version="1.0" encoding="UTF-8"?>' '<topology version="2.0">'
    part Machine 0 0 16 0xf 'allowed_cpuset="0xffff" allowed_nodeset="0xf"' && part Package 0 0 16 0xf
    for numa in 0 1 2 3; do
        nodes=$(set_of $numa 1)
        part Group $numa $((numa * 4)) 4 "$nodes" && part NUMANode $numa $((numa * 4)) 4 "$nodes" && echo '</object>'
        for half in 0 1; do
            part L3Cache $half $((numa * 4 + half * 2)) 2 "$nodes" 'cache_size="1024" depth="3" cache_type="0"'
            for core in $((numa * 4 + half * 2)) $((numa * 4 + half * 2 + 1)); do
                part Core $core $core 1 "$nodes" && part PU $core $core 1 "$nodes" && echo '</object></object>'
            done
            for nth in "${!order[@]}"; do
                [ "${order[nth]}" = $numa ] || continue
                bus=$((0x40 + numa * 16 + half * 4)) dies+="$((9000 + nth * 2 + half)) "
                printf '<object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[%02x-%02x]">' $bus $((bus + 2))
                function_at $bus "0380 [1002:7408]" rsmi$((nth * 2 + half)) 1 $((9000 + nth * 2 + half))
                ((!half)) || function_at $((bus + 1)) "0200 [17db:0501]" "hsi$nth" 2 $((9100 + nth))
                ((half || nth)) || function_at $((bus + 1)) "0200 [8086:1537]" eth0 2 9200
                echo '</object>'
            done
            echo '</object>'
        done
        echo '</object>'
    done
    local values
    values=$(printf '50000 %.0s' $(seq $((4 * $# * $#))))
    echo "</object></object><distances2 type=\"OSDev\" nbobjs=\"$((2 * $#))\" kind=\"9\" name=\"XGMIBandwidth\" indexing=\"gp\">"
    echo "<indexes length=\"${#dies}\">$dies</indexes><u64values length=\"${#values}\">$values</u64values></distances2></topology>"
}

@test "a Cray node has ROCm's numbers, xGMI, Slingshot adapters and a rank in each NUMA node" {
    cray 3 1 0 2 >machine.xml
    topo --ranks 8
    same "$(fact '[.placement[].nic] | join(" ")')" "hsi0 hsi0 hsi1 hsi1 hsi2 hsi2 hsi3 hsi3"
    same "$(fact '[.placement[].cpus] | join(" ")')" "12-13 14-15 4-5 6-7 0-1 2-3 8-9 10-11"
    same "$(fact '.gpus[0].connections | [.["0000:44:00.0", "0000:45:00.0", "0000:55:00.0"]]')" '["XGMI","NODE","SYS"]'
    topo --ranks 4
    same "$(fact '[.placement[] | .indexes[0], .cpus]')" '[0,"12-15",2,"4-7",4,"0-3",6,"8-11"]'
    launch gpumuster topo --xml machine.xml
    says "GPU4 0000:40:00.0 AMD Instinct MI250X" "hsi2 (Slingshot)"
}

@test "cores that are near no GPU are shared out too, and those beside an unused GPU are not" {
    cray 1 2 >machine.xml
    topo --ranks 2
    same "$(fact '[.placement[].cpus]')" '["0-7","8-15"]'
    topo --ranks 1
    same "$(fact '.placement[0].cpus')" 0-7,12-15
}

@test "with more ranks than cores, each still gets a near one" {
    topology 2 1 4 >machine.xml
    topo --ranks 8
    same "$(fact '[.placement[].cpus] | add')" 00001111
}

@test "exec names the adapter that is nearest to the GPU" {
    topology 1 2 2 >live.xml
    need_fake_gpus
    unset HWLOC_SYNTHETIC
    HWLOC_XMLFILE=$PWD/live.xml launch gpumuster exec --dry-run -- true
    says GPUMUSTER_NICS=mlx5_0
}

@test "Intel's tiles are numbered as its runtime does, and Xe Links are shown" {
    topology 1 4 2 nvlink >machine.xml
    edit -e 's/0302 \[10de:2330/0380 [8086:0bd6/; s/"nvml/"ze/; s/NVLinkBandwidth/XeLinkBandwidth/'
    topo --ranks 4
    same "$(fact '[.gpus[0].connections["0000:20:00.0"], (.placement[] | .pci[5:7] + "/\(.indexes[0])")]')" '["XE","10/0","10/1","20/2","20/3"]'
    ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE topo --ranks 2
    same "$(fact '[.placement[].indexes[0]]')" '[0,1]'
}

@test "an export with comments and without cores is read, and a GPU gets its share of the EFA adapters" {
    topology 2 4 1 >machine.xml
    edit -e '/type="Core"/,/<\/object><\/object>/d' -e '1a <!-- a licence\n  of two lines -->' -e 's/0207 \[15b3:1021/0200 [1d0f:efa1/; /mlx5_/d'
    edit -e 's|<object type="PCIDev".*pci_busid="0000:(..):00.0" pci_type="0200.*|<object type="PCIDev" pci_busid="0000:\1:00.1" pci_type="0200 [1d0f:efa1] [0000:0000] 00"/>&|'
    for libxml in 1 0; do
        HWLOC_LIBXML=$libxml topo --ranks 2
        same "$(fact '[.placement[] | .cpus, (.nics | length)] + ([.nics[].network] | unique)')" '["0-3",2,"4-7",2,"EFA"]'
    done
}

@test "a large export is read, and one of hwloc 3 gets the option that converts it" {
    topology 1 2 2 >small.xml
    { head -n 4 small.xml && yes "<info name=\"Note\" value=\"$(printf %0500d 0)\"/>" | head -n 34000 && tail -n +5 small.xml; } >machine.xml
    (($(stat -c %s machine.xml) > 17000000))
    topo
    same "$(fact '.gpus | length')" 2
    sed 's/topology version="2.0"/topology version="3.0"/' small.xml >machine.xml
    launch gpumuster topo --xml machine.xml
    # Newer releases of hwloc 2 read it.
    if ((status)); then says "format of hwloc 3" "--export-xml-flags v2"; else says GPU1; fi
}

@test "devices in a PCI domain of more than 16 bits are shown, from an export and live" {
    topology 1 2 2 nvlink >machine.xml
    edit -e 's/(pci_busid|bridge_pci)="0000:/\1="10000:/g'
    topo --ranks 2
    same "$(fact '[.placement[].pci, .gpus[0].bridges[0], .gpus[0].connections["10000:20:00.0"]]')" '["10000:10:00.0","10000:20:00.0","10000:08","NV6"]'
    node any 0
    pci_device "$(node_dir any)/root/sys/bus/pci/devices/10000:01:00.0" 0x1002 0x038000 32.0 16
    gpumuster topo --format json --output "$REPORT"
    same "$(fact '[.gpus[].pci]')" '["10000:01:00.0"]'
}
