#!/usr/bin/env bats
# A node's condition and its driver stack.
load common

# sick WORDS STATUS [FINDING...]: the verdict on four GPUs of which the last has these words.
sick() {
    local word words=()
    for word in $1; do words+=("3:$word"); done
    node any 4 nvlinks=18 fabric=3 "${words[@]}"
    launch gpumuster --passive
    verdict "${@:2}"
}

@test "hardware flags are node faults, found without a context" {
    sick ecc=2 2 ecc-errors:fail:node
    says "GPU 3 (0000:40:00.0): 2 uncorrected ECC errors (serial 1650000000003, module 4)"
    sick remap_pending=1 2 memory-remap:fail:node
    sick remap_failed=1 2 memory-remap:fail:node
    says "replace the GPU"
    sick "nvmlDeviceGetRemappedRows=3 retiring=1" 2 memory-remap:fail:node
    sick recovery=2 2 gpu-recovery:fail:node
    sick nvlinks=16 2 nvlink-down:fail:node
    sick nvlinks=0 2 nvlink-down:fail:node
    sick fabric_status=999 2 fabric-down:fail:node
    sick fabric=2 0 fabric-down:warn:unknown
    sick watts=350 0 power-limit:warn:unknown
    sick mode=2 2 compute-mode:fail:node
}

@test "one fault with several signs is one finding" {
    sick "ecc=1 remap_pending=1 recovery=1 nvlinks=3" 2 ecc-errors:fail:node
    says "a row remapping is pending" "the driver asks to reset the GPU"
}

@test "repaired history, unsupported calls and an unbridged card are no fault" {
    sick rows=4 0
    noted memory-remap
    sick nvml=3 0
    sick recovery=-1 0
    node any 3 nvlinks=12 2:nvlinks=0
    launch gpumuster --passive
    verdict 0
}

@test "only the throttling that is abnormal counts" {
    node any 4 0:reasons=0x1 1:reasons=0x2 2:reasons=0x4
    launch gpumuster
    verdict 0
    node any 3 0:reasons=0x48 0:read=1500 1:reasons=0x20 2:reasons=0x8
    launch gpumuster
    verdict 2 gpu-throttled:fail:node gpu-throttled:warn:node gpu-throttled:warn:unknown
}

@test "a lost GPU is named, and the others are still measured" {
    node any 3 1:nvmlDeviceGetHandleByIndex_v2=15
    echo "4,9,9,-;NVRM: Xid (PCI:0000:20:00): 79, pid=1, GPU has fallen off the bus." >>nodes/any/root/dev/kmsg
    launch gpumuster --gpus-per-node 3
    verdict 2 gpu-lost:fail:node
    says "GPU 1 (0000:20:00.0): GPU is lost (NVML error 15); Xid 79"
    same "$(fact '[.nodes[0].gpus[].measured.read_gbps | numbers] | length')" 2
}

@test "a GPU on the bus that the driver does not list is lost, unless it is set aside or hidden" {
    bus_gpu any 2 driver=vfio-pci
    launch gpumuster --passive
    verdict 0
    bus_gpu any 3
    launch gpumuster --passive
    verdict 0
    touch nodes/any/root/dev/nvidia3
    launch gpumuster --passive
    verdict 2 gpu-lost:fail:node
    node any 2
    bus_gpu any 2 driver=
    launch gpumuster --passive
    verdict 2 gpu-lost:fail:node
}

@test "an Xid counts only if it is serious and since the driver was loaded" {
    node any 2 recovery=-1
    printf '4,9,9,-;%s\n' "NVRM: Xid (PCI:0000:10:00): 48, old" "NVRM: loading NVIDIA UNIX Open Kernel Module" \
        "NVRM: Xid (PCI:0000:10:00): 31, a program's own" >>nodes/any/root/dev/kmsg
    launch gpumuster --passive
    verdict 0
    echo "4,9,9,-;NVRM: Xid (PCI:0000:20:00): 119, timeout" >>nodes/any/root/dev/kmsg
    launch gpumuster --passive
    verdict 0 xid-logged:warn:unknown
    rm nodes/any/root/dev/kmsg
    launch gpumuster --passive
    skipped xid "not readable"
}

@test "a GPU that another process uses is not loaded" {
    node any 3 0:pid=$$ 0:used_mib=900 1:used_mib=40000
    launch gpumuster
    verdict 0 gpu-busy:warn:unknown
    says "900 MiB in use by process $$" "40000 MiB in use by a process that is not visible"
    same "$(grep ^context nodes/any/log)" "context 2"
    launch gpumuster --passive
    noted gpu-busy
    launch gpumuster --exclusive
    verdict 2 gpu-busy:fail:node
}

@test "MIG without slices is a node fault, unless they may only be hidden" {
    node any 1 mig_empty=1
    launch gpumuster
    verdict 2 compute-mode:fail:node
    touch nodes/any/root/.dockerenv
    launch gpumuster
    verdict 1 compute-mode:fail:job
}

# fails_with CODE [WORD...]: cudaGetDeviceCount gives this error.
fails_with() {
    node any 1
    node_has any "cudaGetDeviceCount=$1" "${@:2}"
}

# libcuda FOLDER: a library of that name, first on the path.
libcuda() {
    mkdir -p "$1"
    echo 'int unused;' | cc -shared -x c - -o "$1/libcuda.so.1"
    node_has any libcuda=1
    LD_LIBRARY_PATH=$PWD/$1:$LD_LIBRARY_PATH
}

@test "a stub or a compat library is the job's fault, and its folder is named" {
    fails_with 34 driver_cuda=0
    libcuda cuda/stubs
    launch gpumuster
    verdict 1 library-stub:fail:job
    says "Take $PWD/cuda/stubs off LD_LIBRARY_PATH"
    fails_with 803
    libcuda cuda/compat
    launch gpumuster
    verdict 1 driver-mismatch:fail:job
    says "Take $PWD/cuda/compat off LD_LIBRARY_PATH"
    node any 1
    libcuda cuda/compat
    launch gpumuster
    verdict 0
    noted driver-mismatch
}

@test "packages upgraded under the module are the node's fault, except in a container" {
    fails_with 803 nvmlInit_v2=18
    launch gpumuster
    verdict 2 driver-mismatch:fail:node
    touch nodes/any/root/.dockerenv
    launch gpumuster
    verdict 1 driver-mismatch:fail:job
}

@test "a missing driver is told from an old one and from no GPU" {
    fails_with 35 driver_cuda=0 nvmlInit_v2=12
    launch gpumuster
    verdict 1 driver-missing:fail:job
    APPTAINER_CONTAINER=x.sif launch gpumuster
    says "apptainer --nv"
    fails_with 35 driver_cuda=11040
    launch gpumuster --gpus-per-node 1
    verdict 4 build-unsupported:fail:unknown
    says "the driver serves only up to 11.4"
    node any 0
    bus_gpu any 0 driver=nouveau
    launch gpumuster
    verdict 2 driver-missing:fail:node
    says "is bound to nouveau"
}

@test "UVM, the fabric manager, MPS and denied devices are each named" {
    fails_with 999
    launch gpumuster
    verdict 4 driver-error:fail:unknown
    rejudge '.nodes[0].views[0].denied = ["/dev/nvidiactl"]'
    verdict 1 device-denied:fail:job
    rm nodes/any/root/dev/nvidia-uvm
    launch gpumuster
    verdict 2 uvm-missing:fail:node
    fails_with 802
    launch gpumuster
    verdict 2 fabric-down:fail:node
    fails_with 805
    CUDA_MPS_PIPE_DIRECTORY=/scratch/mps launch gpumuster
    verdict 1 mps-unreachable:fail:job
    says /scratch/mps
}

@test "a build without code for the GPU, or without CUDA, blames itself" {
    node any 1 launch=209
    launch gpumuster
    verdict 4 build-unsupported:fail:unknown
    mkdir bare && cp "$BUILD"/tests/stage/gpumuster{,-host} bare/ && ln -s "$BUILD/gpumuster-mpi" bare/
    launch bare/gpumuster --gpus-per-node 1
    verdict 4 build-unsupported:fail:unknown
    says "built without CUDA"
}

@test "an error that only hardware causes is a node fault" {
    node any 2 0:cudaSetDevice=214
    launch gpumuster
    verdict 2 driver-error:fail:node
    says "cudaSetDevice" "CUDA error 214"
}

@test "another vendor's GPU without an OpenCL driver is not passed" {
    [ -x "$BUILD/tests/stage/gpumuster-opencl" ] || skip "this build has no OpenCL"
    node any 0
    bus_gpu any 0 vendor=0x1002 driver=amdgpu
    launch gpumuster
    verdict 1 driver-missing:fail:job
    ROCR_VISIBLE_DEVICES=9 launch gpumuster
    verdict 1 gpu-hidden:fail:job
    says "ROCR_VISIBLE_DEVICES='9'"
}

@test "RDMA ports are held against like nodes, and the locked-memory limit against RDMA" {
    for name in node1 node2 node3; do
        node $name 1
        rdma_port $name mlx5_0 "4: ACTIVE" 400
        rdma_port $name mlx5_1 "1: DOWN" 10
    done
    rdma_port node2 mlx5_0 "4: ACTIVE" 100
    # shellcheck disable=SC2016 # expanded by each rank
    hydra_nodes 3 -n 3 bash -c 'ulimit -l 64; exec gpumuster --passive'
    verdict 2 limit-low:warn:job rdma-down:fail:node
    says "node2: mlx5_0:1 is at 100 Gb/s; on like nodes it runs at 400" "ulimit -l is 64 KiB"
    lacks mlx5_1
}
