#!/usr/bin/env bats
# What is measured, verified and judged on a GPU.
load common

@test "wrong or dropped data in any transfer or copy is data-corrupt" {
    for fault in corrupt=upload corrupt=download corrupt=copy corrupt=memory drop=upload drop=download; do
        node any 2 "1:$fault"
        launch gpumuster
        verdict 2 data-corrupt:fail:node
        says "GPU 1 (0000:20:00.0)" "serial 1650000000001" "--exclude=$(hostname)"
    done
}

@test "the buffer stays under 2 GiB, and shrinks to fit" {
    launch gpumuster
    (($(awk '/^allocated/ && $3 > most { most = $3 } END { printf "%d", most / 2^20 }' nodes/any/log) < 2048))
    node any 1 free_mib=700 read=2000
    launch gpumuster
    verdict 0 check-skipped:warn:unknown
    says "shrunk to 384 MiB"
    skipped bandwidth "too little memory"
    node any 1 free_mib=2
    launch gpumuster
    verdict 0 check-skipped:warn:unknown
    skipped data "too little of its memory is free"
}

@test "a reading that the cache inflated is not reported" {
    node any 1 free_mib=100 read=9000
    launch gpumuster
    verdict 0 check-skipped:warn:unknown
    same "$(fact '.nodes[0].gpus[0].measured | [has("read_gbps"), has("h2d_gbps")]')" '[false,true]'
}

@test "a reading that is low only beside others is repeated alone, and passes" {
    node any 2 first_h2d=26 first_d2h=26
    launch gpumuster --exclusive
    verdict 0
    same "$(fact '[.nodes[0].gpus[].measured | [.repeated, (.h2d_gbps | round)]]')" '[[true,54],[true,54]]'
}

@test "a transfer that is slow only through one buffer passes" {
    node any 1 far_pages=27.4
    launch gpumuster --exclusive --deep
    verdict 0
    same "$(fact '.nodes[0].gpus[0].measured | [.repeated, (.h2d_gbps, .d2h_gbps | round)]')" '[true,54,55]'
}

@test "a virtual machine's slow transfers fail it only against a stated minimum" {
    node any 1 h2d=27.4 d2h=28.9
    printf 'processor\t: 0\nflags\t\t: fpu hypervisor lahf_lm\n' >nodes/any/root/proc/cpuinfo
    launch gpumuster --exclusive
    reasons 0 bandwidth-low.virtual:warn:unknown
    rejudge . --threshold min_h2d_gbps=45
    reasons 2 bandwidth-low.minimum:fail:node
}

@test "slow transfers warn, and fail only on a node that is ours alone" {
    node any 2 1:h2d=27
    launch gpumuster
    verdict 0 bandwidth-low:warn:unknown
    says "host to device 27.0 GB/s against 53.9 on 1 identical GPU"
    rejudge . --exclusive
    verdict 2 bandwidth-low:fail:node
    rejudge 'del(.nodes[0].gpus[0])'
    says "a physical limit of 63.0"
}

@test "slow memory is a node fault, and the finding names its source" {
    node any 1
    launch gpumuster --save good.json
    node any 2 1:read=2690
    launch gpumuster
    verdict 2 bandwidth-low:fail:node
    says "memory read 2690.0 GB/s against 3172.0 on 1 identical GPU"
    launch gpumuster --gpus 1 --baseline good.json
    says "3172.0 on the baseline"
    node any 1 read=1500
    launch gpumuster
    verdict 2 bandwidth-low:fail:node
    says "a physical limit of 3352.3"
}

@test "a GPU that MPS may be rationing is never the node's fault" {
    node any 2 mps=1 1:read=1500 1:gflops=20000
    launch gpumuster --deep --exclusive
    verdict 0 bandwidth-low:warn:unknown compute-slow:warn:unknown
    says "MPS may be rationing"
}

@test "a GPU that cannot pin the program's own memory is still measured" {
    node any 1 cudaHostRegister=801
    launch gpumuster --require bandwidth
    verdict 0
}

@test "narrow slots, slices, mixed models and coherent links pass" {
    node any 4 0:port_width=8 0:width=8 0:h2d=27 0:d2h=27 1:slice=1 1:read=400 1:copy=380 \
        2:name=NVIDIA-H100-PCIe 2:read=2700 2:copy=2600 3:coherent=1 3:width=1 3:h2d=400 3:d2h=290
    launch gpumuster --exclusive
    verdict 0
    same "$(fact '.nodes[0].gpus[1].id[:4]')" MIG-
    skipped bandwidth slice
}

@test "a degraded link is one finding that names the hop" {
    node any 4 3:width=4 3:h2d=13.6 3:d2h=13.8
    launch gpumuster
    verdict 2 pcie-degraded:fail:node
    says "its link to port 0000:00:04.0 runs at Gen5 x4 of Gen5 x16; identical GPUs have Gen5 x16"
    node any 2 1:switch_width=8 1:h2d=27 1:d2h=27
    launch gpumuster
    verdict 2 pcie-degraded:fail:node
    says "the link above switch 0000:2a:00.0 to port 0000:00:02.0 runs at Gen5 x8"
}

@test "a link that is narrow on every GPU is a note, unless a baseline is wider" {
    launch gpumuster --save good.json
    node any 2 width=8 h2d=27 d2h=27
    launch gpumuster
    verdict 0
    noted pcie-degraded
    rejudge . --baseline good.json
    verdict 2 pcie-degraded:fail:node
}

@test "a link that was read before it woke up is not judged" {
    node any 2 1:gen=1
    launch gpumuster
    verdict 0
}

@test "--deep tests memory, splits one product by rows, and copies between every pair" {
    node any 3
    launch gpumuster --deep --require memory,compute,peer
    verdict 0
    same "$(fact '[.nodes[0].gpus[].deep | .tested_bytes / .free_bytes > 0.95 and .bf16_tflops > 700 and .together_gbps > 100] | all')" true
    same "$(grep ^peer nodes/any/log | sort -u | xargs)" "peer 0 1 peer 0 2 peer 1 0 peer 1 2 peer 2 0 peer 2 1"
    # 3 x 256 - 1 rows in bf16, which do not divide evenly.
    same "$(awk '/^product/ && $3 > 200 && !seen[$2]++ { print $2, $3 }' nodes/any/log | sort -u | xargs)" "0 255 1 256 2 256"
}

@test "--deep finds one wrong element, one wrong byte and one dropped peer copy" {
    node any 2 1:corrupt=product
    launch gpumuster --deep
    verdict 2 compute-wrong:fail:node
    says "1 wrong row in the fp32 product: 132"
    node any 1 corrupt=far-memory
    launch gpumuster --deep
    verdict 2 data-corrupt:fail:node
    says "1 wrong word in the memory test, at 0x60001234"
    node any 2 0:drop=peer
    launch gpumuster --deep
    verdict 2 data-corrupt:fail:node
    says "in the copy to GPU 1 (0000:20:00.0)" iommu=pt
}

@test "slow pairs are traced to their GPU or their link, and a slow product is named" {
    node any 4 2:peer=90 3:gflops=20000
    launch gpumuster --deep
    verdict 0 compute-slow:warn:unknown peer-slow:warn:unknown
    says "GPU 2 (0000:30:00.0) is in all 6 slow copies"
    node any 3 0:peer_to1=90 1:peer_to0=90
    launch gpumuster --deep --exclusive
    verdict 2 peer-slow:fail:node
    says "A link between GPUs is slow"
}

@test "what --deep cannot do is listed as skipped" {
    node_has any no_cublas=1
    # shellcheck disable=SC2016 # expanded by each rank
    hydra -n 2 bash -c 'CUDA_VISIBLE_DEVICES=$MPI_LOCALRANKID exec gpumuster --deep'
    verdict 0 check-skipped:warn:unknown
    skipped compute "libcublas was not found"
    skipped peer "no process sees two GPUs"
    same "$(fact '.nodes[0].ipc')" ok
}

@test "ranks in device cgroups pass, and are told that CUDA IPC will fail" {
    # shellcheck disable=SC2016 # expanded by each rank
    local confined=(bash -c 'CUDA_FAKE_CGROUP=$MPI_LOCALRANKID exec gpumuster "$@"' -)
    hydra -n 2 "${confined[@]}"
    verdict 0
    noted ipc-blocked
    hydra -n 2 "${confined[@]}" --deep
    verdict 0 ipc-blocked:warn:job
    says cudaIpcOpenMemHandle
}

@test "--burn outlasts the timeout, and watches the GPU" {
    node any 1 replays=60
    launch gpumuster --burn 5 --timeout 5
    verdict 0 pcie-degraded:warn:unknown
    same "$(fact '.nodes[0].gpus[0].deep.burn | [.seconds >= 5, .highest_celsius, .highest_watts, .lowest_clock_mhz]')" '[true,61,690,1755]'
}
