#!/usr/bin/env bats
# Faults that need no healthy neighbour in the job, each beside the healthy machine that it resembles.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets status and output
load common

EDITED=$SOURCE/tests/reports/edited

# passively WORDS STATUS [REASON...]: the verdict without load on a node with these words.
passively() {
    local words
    read -ra words <<<"$1"
    node any "${words[@]}"
    on_node --passive
    reasons "${@:2}"
}

# fleet COUNT: that many copies of the last report's node, named n1 and so on, for rejudge.
fleet() {
    jq --argjson count "$1" '.nodes = [range($count) as $i | .nodes[0] | .hostname = "n\($i + 1)"]' "$REPORT" >base.json
}

@test "links to NVSwitches that are down on every GPU, or on the job's one GPU, drain the node" {
    passively "8 nvlinks=14" 2 nvlink-down.switch:fail:node
    says "14 NVLinks up against 18 that it has"
    passively "8 nvlinks=0 fabric=3" 2 nvlink-down.switch:fail:node
    node any 8 nvlinks=0
    pci_device nodes/any/root/sys/bus/pci/devices/0000:05:00.0 0x10de 0x068000 8.0 2
    on_node --passive
    reasons 2 nvlink-down.switch:fail:node
    node any 8 nvlinks=18 fabric=3 3:nvlinks=0
    on_node --gpus 3
    verdict 2 nvlink-down:fail:node
    CUDA_FAKE_CGROUP=3 on_node
    reasons 2 nvlink-down.switch:fail:node
}

@test "links that are off by design are no fault: bridges, MIG, an H800, one GPU of a baseboard" {
    passively "2 nvlinks=12" 0
    passively "8 nvlinks=0" 0
    passively "8 nvlinks=12 nvswitch=1 nvlinks_present=12" 0
    passively "4 nvlinks=12 nvswitch=0 fabric=3" 0
    passively "8 nvlinks=18 fabric=3 3:slice=1 3:nvlinks=0" 0
    passively "8 nvlinks=8 fabric=3 name=H800" 0
    passively "1 nvlinks=0 fabric=3" 0
}

@test "a one-GPU check takes its siblings as evidence, and loads none of them" {
    node any 8 3:width=8 3:h2d=27 3:d2h=27
    on_node --gpus 3
    reasons 2 pcie-degraded.link:fail:node
    says "x8 of Gen5 x16; x16 on 7 identical GPUs"
    same "$(grep ^context nodes/any/log)" "context 3"
    CUDA_FAKE_CGROUP=3 on_node
    reasons 2 pcie-degraded.link:fail:node
    node any 8 3:watts=500
    on_node --gpus 3
    reasons 0 power-limit.lower:warn:unknown
    node any 8 3:port_width=8 3:width=8 3:h2d=27 3:d2h=27
    on_node --gpus 3
    reasons 0
}

@test "copies are held against the baseline's, and must use NVLink behind switches" {
    launch gpumuster report "$EDITED/peers-all-slow.json" --baseline "$EDITED/peers-good.json" --exclusive --ignore check-skipped
    reasons 2 peer-slow.copies:fail:node
    says "20.0 GB/s against 370.0"
    launch gpumuster report "$EDITED/peers-one-without-access.json" --exclusive --ignore check-skipped
    reasons 2 peer-slow.copies:fail:node
    says "GPU 3 (" "is in all 14 slow copies" "through the host"
    launch gpumuster report "$EDITED/peers-good.json" --baseline "$EDITED/peers-good.json" --exclusive --ignore check-skipped
    reasons 0
    # Bridged cards may well have no peer access to the others.
    jq 'del(.nodes[].gpus[].health.fabric_state)' "$EDITED/peers-one-without-access.json" >bridged.json
    launch gpumuster report bridged.json --exclusive --ignore check-skipped
    reasons 0
}

@test "a power brake, a thermal slowdown and a narrow link are seen without load" {
    passively "8 3:reasons=136" 2 gpu-throttled.hardware:fail:node
    says "the power brake is asserted"
    passively "8 3:reasons=72" 2 gpu-throttled.hardware:fail:node
    same "$(fact '.nodes[0].gpus[3].health | [.slowdown, .clock_reasons]')" '["overheated",72]'
    passively "8 3:reasons=32" 0 gpu-throttled.hot:warn:node
    passively "2 1:celsius=90" 0 gpu-throttled.hot:warn:node
    passively "8 3:width=4" 2 pcie-degraded.link:fail:node
    passively "1 width=4" 0 pcie-degraded.far-below:warn:unknown
    rm nodes/any/root/sys/bus/pci/devices/*/current_link_width # as in some virtual machines
    on_node --passive
    reasons 0 pcie-degraded.far-below:warn:unknown
    same "$(grep -c ^context nodes/any/log)" 0
}

@test "an idle GPU that changes clocks, sleeps on its link or sits in a narrow slot is not drained" {
    passively "4 0:reasons=9 1:celsius=80" 0
    passively "4 width=8" 0
    passively "4 3:width=8 3:port_width=8" 0
    node any 4 3:width=8
    echo "2.5 GT/s PCIe" | tee nodes/any/root/sys/bus/pci/devices/0000:?0:00.0/current_link_speed
    on_node --passive
    reasons 0 pcie-degraded.idle:warn:unknown
}

@test "worn memory, a faulty fabric and ECC that is off are judged as DCGM does" {
    passively "2 1:sram_worn=1" 2 ecc-errors.sram:fail:node
    passively "2 1:sram_errors=1" 2 ecc-errors.uncorrected:fail:node
    passively "2 fabric=3 fabric_mask=0 fabric_summary=1 1:fabric_summary=2" 2 fabric-down.degraded:fail:node
    passively "2 1:rows=600" 2 memory-remap.worn:fail:node
    passively "2 1:pages=63" 2 memory-remap.worn:fail:node
    passively "2 0:rows=511 1:pages=62" 0
    for mask in 0x1a9 0x1a6 0x19a 0x16a 0x4aa; do
        passively "2 fabric=3 fabric_mask=0x1aa 1:fabric_mask=$mask" 2 fabric-down.degraded:fail:node
    done
    passively "2 fabric=3 0:fabric_mask=0x1aa 1:fabric_mask=0x80" 0
    passively "4 fabric=3 clique=2 3:clique=5" 0 fabric-down.clique:warn:node
    same "$(finding fabric-down '.evidence | length')" 1
    passively "4 3:ecc_mode=0" 0 ecc-mode.off:warn:unknown
    passively "1 ecc_mode=0" 0 ecc-mode.off:warn:unknown
    passively "4 ecc_mode=0 default_ecc_mode=0" 0
}

@test "the InfoROM, repairs, BAR1 and IMEX are read and judged" {
    passively "2 1:inforom_corrupt=1" 2 inforom-corrupt.checksum:fail:node
    verdict 2 inforom-corrupt:fail:node
    passively "2 1:unrepairable=1" 2 memory-remap.unrepairable:fail:node
    passively "2 1:channel_repair=1" 2 memory-remap.pending:fail:node
    passively "2 1:tpc_repair=1" 2 memory-remap.pending:fail:node
    passively "4 1:bar1_mib=256" 0 bar1-low.small:warn:unknown
    passively "4 bar1_mib=256 1:bar1_used_mib=250" 0 bar1-low.full:warn:unknown
    verdict 0 bar1-low:warn:unknown
    passively "4 bar1_mib=256 1:bar1_used_mib=250 1:pid=$$" 0
    node any 2 fabric=3
    mkdir -p nodes/any/root/usr/bin
    imex() { printf '#!/bin/sh\n%s\n' "$1" | install /dev/stdin nodes/any/root/usr/bin/nvidia-imex-ctl && on_node --passive; }
    imex "echo WAITING_FOR_PEERS"
    reasons 0 fabric-down.imex:warn:unknown
    # A site may start it for each job, and it may hang.
    for command in "echo READY" "echo cannot connect; exit 1" "exec sleep 60"; do
        imex "$command"
        reasons 0
    done
}

@test "counters count by their increase, and their totals are recorded" {
    passively "2 nvlinks=18 old_replays=150 old_nvlink_errors=7 ecc_corrected=3" 0
    noted nvlink-errors
    same "$(fact '.nodes[0].gpus[0].health | [.pcie_replays, .nvlink_errors, .ecc_corrected, .lifetime_ecc_uncorrected, .celsius, .memory_celsius]')" \
        '[150,7,3,99,61,37]'
    rejudge . --format prometheus
    same "$(count_of '^gpumuster_gpu_pcie_replays{.*} 150$')" 2
    passively "2 nvlinks=18 1:nvlink_errors=40" 0 nvlink-errors.rising:warn:node
    node any 2 nvlinks=18 1:nvlink_recoveries=1
    on_node --deep
    verdict 2 nvlink-errors:fail:node
    node any 2 1:replays=500
    on_node
    reasons 0 pcie-degraded.replays:warn:unknown
    same "$(grep -c ^inforom nodes/any/log)" 0
}

@test "the kernel's PCIe errors count at both ends of the link" {
    port=nodes/any/root/sys/bus/pci/devices/0000:00:02.0
    aer() { printf 'RxErr %d\nTOTAL_ERR_COR %d\n' "$1" "$1" >$port/aer_dev_correctable && printf 'TOTAL_ERR_FATAL %d\n' "$2" >$port/aer_dev_fatal; }
    aer 5000 0
    on_node
    reasons 0
    same "$(fact '.nodes[0].bus[1].aer')" '{"corrected":5000,"fatal":0}'
    aer 5000 1
    on_node
    reasons 0 pcie-degraded.fatal:warn:unknown
    node any 2 cudaSetDevice=0.5s
    rdma_port any mlx5_0 "4: ACTIVE" 400
    for ((count = 0; count < 30000; count += 300)); do
        printf 'TOTAL_ERR_COR %d\n' $count >next && mv next $port/aer_dev_correctable && sleep 0.02
    done 3>&- &
    on_node --exclusive
    wait $!
    reasons 2 pcie-degraded.errors:fail:node
    says "GPU 1 ("
}

@test "every Xid is recorded, and graded by NVIDIA's catalogue" {
    for xid in 62 109 110 136 143 144 145 146 147 148 149 150 155 156 158; do
        node any 1 recovery=-1
        kernel_log any "NVRM: Xid (PCI:0000:10:00): $xid, pid=7, RLW Fatal XC0"
        on_node --passive
        reasons 0 xid-logged.serious:warn:unknown
        says "Xid $xid ("
    done
    node any 1 recovery=-1
    kernel_log any "NVRM: Xid (PCI:0000:10:00): "{"13, a program's own","63, remapped","145, RLW_SRC_TRACK Nonfatal XC1"} \
        "nvidia-nvswitch3: SXid (PCI:0000:05:00.0): 12028, Non-fatal, Link 32"
    on_node --passive
    reasons 0
    same "$(fact '.nodes[0] | [.bus[0].xids, .sxids]') $(finding xid-logged .reason)" '[["13","63","145 non-fatal"],["12028 non-fatal"]] xid-logged.minor'
    kernel_log any "nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 20034, Fatal, Link 37 LTSSM Fault Up"
    on_node --passive
    reasons 0 xid-logged.switch:warn:unknown
    says "SXid 20034"
}

@test "low power limits, low clocks and missing memory warn, also on every GPU alike" {
    passively "8 watts=200" 0 power-limit.default:warn:unknown
    says "200 W against 700 W by default"
    passively "8 watts=500" 0
    passively "4 3:memory_mib=65000" 0 memory-small.peers:warn:unknown
    verdict 0 memory-small:warn:unknown
    passively "4 3:memory_mib=40000 3:name=another" 0
    launch gpumuster report "$EDITED/burn-low-clocks.json" --ignore check-skipped
    reasons 0 gpu-throttled.low-clock:warn:unknown
    node any 2 mhz=705 1:reasons=4
    on_node --burn 0.3
    reasons 0 gpu-throttled.low-clock:warn:unknown
    same "$(finding gpu-throttled '.evidence | map(test("GPU 0 .*705 MHz of 1980"))')" "[true]"
}

@test "under --exclusive, seven GPUs among nodes with eight are the node's fault" {
    node any 8
    on_node --passive
    fleet 15
    short='|= (.gpus[7].id as $id | del(.gpus[7], .bus[7]) | .views[0].gpus -= [$id])'
    rejudge ".nodes[4] $short"
    reasons 0 node-differs.fewer-gpus:warn:unknown
    rejudge ".nodes[4] $short" --exclusive
    reasons 2 node-differs.fewer-gpus:fail:node
    same "$(fact .faulty_nodes)" '["n5"]'
    rejudge ".nodes[0:5][] $short" --exclusive
    reasons 0
}

@test "an RDMA adapter that like nodes have is missed, as a port that is down would be" {
    rdma_port any mlx5_0 "4: ACTIVE" 400
    rdma_port any mlx5_1 "4: ACTIVE" 400
    on_node --passive
    fleet 4
    rejudge 'del(.nodes[2].ports[1])'
    reasons 2 rdma-down.port:fail:node
    says "n3: mlx5_1:1 is absent"
    rejudge 'del(.nodes[2].ports)'
    reasons 2 rdma-down.port:fail:node
    rejudge 'del(.nodes[2].ports) | .nodes[2].views[0].container = "/.dockerenv"'
    reasons 0 rdma-down.unlike:warn:unknown
    # Other names, a second type of node, and one node with an adapter more.
    for change in '.nodes[2].ports[].name |= "ib" + .' 'del(.nodes[2, 3].ports)' '.nodes[2].ports += [{name: "mlx5_9:1", active: true}]'; do
        rejudge "$change"
        reasons 0
    done
}

@test "a cabled port that is not active, and counters that are stuck or rising, warn with the cause" {
    rdma_port any mlx5_0 "2: INIT" 400 "phys_state=5: LinkUp"
    rdma_port any mlx5_1 "1: DOWN" 10 "phys_state=2: Polling"
    on_node --passive
    reasons 0 rdma-down.inactive:warn:unknown
    says "mlx5_0:1 is cabled and INIT, so no subnet manager"
    rdma_port any mlx5_0 "4: ACTIVE" 400 counters/symbol_error=65535
    on_node --passive
    reasons 0 rdma-errors.saturated:warn:unknown
    rdma_port any mlx5_0 "4: ACTIVE" 400 counters/{symbol_error=900,link_downed=2} hw_counters/packet_seq_err=10
    port_later any mlx5_0 hw_counters/packet_seq_err 5000
    port_later any mlx5_0 counters/symbol_error 903
    on_node --passive --exclusive
    reasons 0
    port_later any mlx5_0 counters/link_downed 3
    on_node --passive
    verdict 0 rdma-errors:warn:node
    says "mlx5_0:1: link_downed rose by 1"
}

@test "an adapter's firmware, link layer and PCIe link are recorded, and a link that dropped warns" {
    rdma_port any mlx5_0 "4: ACTIVE" 400 link_layer=InfiniBand
    adapter() {
        local root=$PWD/nodes/any/root port
        port=$root/sys/devices/pci0000:00/0000:00:09.0
        pci_device "$port" 0x8086 0x060400 32.0 "$1" "$2"
        pci_device "$port/0000:99:00.0" 0x15b3 0x020700 32.0 "$1"
        ln -sf "$port" "$port/0000:99:00.0" "$root/sys/bus/pci/devices/"
        ln -sfn "$port/0000:99:00.0" "$root/sys/class/infiniband/mlx5_0/device"
        echo 28.39.1002 >"$root/sys/class/infiniband/mlx5_0/fw_ver"
        on_node --passive
    }
    adapter 8 16
    reasons 0 pcie-degraded.adapter:warn:node
    adapter 8 8
    reasons 0
    same "$(fact '.nodes[0].ports[0] | [.firmware, .link_layer, .pci, .links[0].width]')" '["28.39.1002","InfiniBand","0000:99:00.0",8]'
    fleet 4
    rejudge '.nodes[1].ports[0].firmware = "28.36.1010"'
    reasons 0 node-differs.firmware:warn:unknown
}

@test "a translating IOMMU and ACS are noted on bare metal, and not in a virtual machine" {
    node any 2 switch_width=16
    devices=nodes/any/root/sys/bus/pci/devices
    on_node --passive
    same "$(fact .findings)" "[]"
    mkdir $devices/0000:10:00.0/iommu_group && echo DMA-FQ >$devices/0000:10:00.0/iommu_group/type
    # Two extended capabilities, of which the second is ACS with the control word 0x001d.
    { head -c 256 /dev/zero && printf '\x01\x00\x81\x10\0\0\0\0\x0d\x00\x01\x00\x1f\x00\x1d\x00'; } >$devices/0000:2b:00.0/config
    on_node --passive
    noted peer-detour
    same "$(fact '[.findings[].reason]')" '["peer-detour.iommu","peer-detour.acs"]'
    says "ACS redirects at 0000:2b:00.0"
    printf 'processor\t: 0\nflags\t\t: fpu hypervisor lahf_lm\n' >nodes/any/root/proc/cpuinfo
    on_node --passive
    same "$(fact .findings)" "[]"
}

@test "a driver that lacks a call loses only that fact" {
    node any 2 nvlinks=18 nvmlDeviceGet{EccMode,RepairStatus,SramEccErrorStatus,BAR1MemoryInfo,PowerManagementDefaultLimit}=13 1:ecc=2
    on_node --passive
    reasons 2 ecc-errors.uncorrected:fail:node
    same "$(fact '.nodes[0].gpus[0].health | [.ecc_mode, .bar1_bytes, .power_limit_watts, .nvlinks_active]')" "[null,null,700,18]"
}

@test "eight GPUs whose driver takes its time are read at once" {
    node any 1 nvlinks=18 latency=0.03
    on_node --passive
    one=$elapsed_ms
    node any 8 nvlinks=18 latency=0.03
    on_node --passive
    reasons 0
    echo "# 30 ms a call: $one ms for one GPU, $elapsed_ms ms for eight" >&3
    ((one > 1200 && elapsed_ms < 2 * one))
}
