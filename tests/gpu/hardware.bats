#!/usr/bin/env bats
# On a real, idle NVIDIA GPU, for the gpumuster on PATH: `make check-gpu`, or `bats tests/gpu` for
# an installed copy. They change no setting of the GPU.
# shellcheck disable=SC2016,SC2034,SC2154 # the shell of each rank expands them; teardown reads some; bats sets output
load ../cli/common
load gpu

gpu() {
    fact ".nodes[0].gpus[0] | $1"
}

@test "properties agree with nvidia-smi, and rates are near but under their limits" {
    mpich -n 1 gpumuster --require bandwidth,data,health,pcie
    verdict 0
    same "$(gpu '"\(.id), \(.name), \(.compute_capability)"')" "$(nvidia-smi -i 0 --query-gpu=uuid,name,compute_cap --format=csv,noheader)"
    same "$(gpu '.peak_gbps as $peak | .measured | [.read_gbps, .copy_gbps] | map(. > 0.7 * $peak and . < $peak) | all')" true
}

@test "50 runs in a row are 50 passes without a warning" {
    for _ in $(seq 50); do
        mpich -n 1 gpumuster -q
        same "$status $(fact .status)" "0 pass"
    done
}

@test "it takes at most 2.5 GiB of device memory, and none with --passive" {
    used() { nvidia-smi -i 0 --query-gpu=memory.used --format=csv,noheader,nounits -lms 5 >"$1" 3>&- & HOLDER=$!; }
    used active.log
    for _ in 1 2 3 4 5 6; do launch gpumuster; done
    teardown
    most=$(sort -n active.log | tail -n 1)
    echo "# most device memory in use: $most MiB" >&3
    ((most > 1000 && most <= 2560))
    used passive.log
    for _ in 1 2 3 4 5 6; do launch gpumuster --passive; done
    (($(sort -n passive.log | tail -n 1) < 64))
}

@test "several ranks on the GPU, under both MPIs, are one warning" {
    mpich -n 4 gpumuster
    verdict 0 gpu-oversubscribed:warn:job
    openmpi -n 4 gpumuster
    verdict 0 gpu-oversubscribed:warn:job
}

@test "CUDA answers CUDA_VISIBLE_DEVICES as the stand-in does" {
    launch gpumuster --passive
    for value in "0," " 0" 00 "$(gpu .id)" "$(gpu '.id[:12]')"; do
        CUDA_VISIBLE_DEVICES=$value launch gpumuster --passive
        verdict 0
    done
    for value in "" 99 99,0 -1 ,0 NoDevFiles all '"0"' 0,0; do
        CUDA_VISIBLE_DEVICES=$value launch gpumuster --passive
        verdict 1 gpu-hidden:fail:job
    done
    CUDA_VISIBLE_DEVICES=0,99 launch gpumuster --passive
    verdict 0 gpu-hidden:warn:job
}

@test "the toolkit's stub is named" {
    [ -f "$TOOLKIT/lib64/stubs/libcuda.so" ] || skip "the toolkit has no stub"
    mkdir first && ln -s "$TOOLKIT/lib64/stubs/libcuda.so" first/libcuda.so.1
    LD_LIBRARY_PATH=$PWD/first:${LD_LIBRARY_PATH-} launch gpumuster
    verdict 1 library-stub:fail:job
    says "Take $PWD/first off LD_LIBRARY_PATH"
}

@test "a compat library that is older than the driver is named" {
    compat=$(realpath "$TOOLKIT/compat/libcuda.so.1") || skip "the toolkit has no compat folder"
    driver=$(nvidia-smi -i 0 --query-gpu=driver_version --format=csv,noheader)
    [ "$(printf '%s\n' "$driver" "${compat##*.so.}" | sort -V | head -n 1)" != "$driver" ] || skip "it is not older"
    LD_LIBRARY_PATH=$(dirname "$compat"):${LD_LIBRARY_PATH-} launch gpumuster
    verdict 1 driver-mismatch:fail:job
}

# program FLAG...: takes 2 GiB and runs a kernel; with an argument it then waits.
program() {
    need "${NVCC:-nvcc}"
    "${NVCC:-nvcc}" -x cu - -o program "$@" <<<'#include <unistd.h>
        #include <stdio.h>
        __global__ void touch(char *memory) { *memory = 1; }
        int main(int argc, char **) { char *memory; cudaMalloc(&memory, 2UL << 30); touch<<<1, 1>>>(memory);
            int error = cudaGetLastError() || cudaDeviceSynchronize(); puts("ready"); fflush(stdout); return argc > 1 ? sleep(60) : error; }'
}

@test "app-arch agrees with what the GPU really does" {
    for code in arch=compute_75,code=sm_75 arch=compute_75,code=compute_75 arch=compute_90a,code=sm_90a arch=compute_120,code=compute_120; do
        program -gencode $code
        ./program && runs=0 || runs=1
        launch gpumuster --passive --app ./program
        if ((runs == 0)); then verdict 0; else verdict 1 app-arch:fail:job; fi
    done
}

@test "a GPU that another process holds is gpu-busy, and is not loaded" {
    program -arch=native
    ./program wait >holder.log 3>&- &
    HOLDER=$!
    timeout 20 sh -c 'until grep -q ready holder.log; do sleep 0.1; done'
    launch gpumuster
    verdict 0 gpu-busy:warn:unknown
    same "$(gpu '[has("measured"), .used_bytes > 2e9]')" '[false,true]'
}

@test "four ranks under MPS are measured and pass, on a node that is theirs alone" {
    need nvidia-cuda-mps-control
    mkdir pipes
    export CUDA_MPS_PIPE_DIRECTORY=$PWD/pipes CUDA_MPS_LOG_DIRECTORY=$PWD
    nvidia-cuda-mps-control -d 3>&-
    MPS_STARTED=1
    for _ in first-client server-running; do
        mpich -n 4 gpumuster --exclusive --require bandwidth,data
        verdict 0
        same "$(gpu '[.mps, .measured.read_gbps > 0.7 * .peak_gbps]')" '[true,true]'
    done
}

@test "checks that start together take turns, and each measures" {
    for delay in 0 0.05 0.15 0.25; do
        gpumuster --exclusive --require bandwidth --save first.json 3>&- &
        sleep $delay
        launch gpumuster --exclusive --require bandwidth
        verdict 0
        wait $!
        REPORT=first.json verdict 0
    done
}

@test "a burn that SIGTERM cuts keeps its readings" {
    gpumuster --burn 30 2>progress 3>&- &
    timeout 30 sh -c 'until [ "$(grep -c left progress)" -ge 2 ]; do sleep 0.1; done'
    kill $!
    wait $! && status=0 || status=$?
    sed 's/^/# /' progress >&3
    verdict 4 interrupted:fail:unknown
    same "$(gpu '.deep.burn | [.cut, .seconds > 2, .tflops > 0, .highest_celsius > 0, .highest_watts > 0] | all')" true
}

@test "a device buffer is sent, or its failure is reported" {
    for launcher in mpich openmpi; do
        $launcher -n 2 gpumuster --ranks-per-gpu 2 --require gpu-aware-mpi
        if [ "$(fact '.nodes[0].ranks[0].device_buffer')" = ok ]; then verdict 0; else verdict 1 mpi-not-gpu-aware:fail:job; fi
    done
}

@test "an MPI built for CUDA moves a device buffer, unless that is turned off" {
    need_conda_mpi openmpi5
    local job=("$(conda_mpi openmpi5)/bin/mpiexec" -n 2 gpumuster --ranks-per-gpu 2 --require gpu-aware-mpi)
    export OMPI_MCA_pml=ob1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
    OMPI_MCA_opal_cuda_support=1 launch "${job[@]}"
    verdict 0
    same "$(fact '.nodes[0].ranks[0].device_buffer')" ok
    OMPI_MCA_opal_cuda_support=0 launch "${job[@]}"
    verdict 1 mpi-not-gpu-aware:fail:job
    says OMPI_MCA_opal_cuda_support=1
}

@test "--deep covers the memory at full speed, multiplies, and shares memory between two ranks" {
    mpich -n 2 gpumuster --burn 2 --ranks-per-gpu 2 --require memory,compute,ipc,burn
    verdict 0
    same "$(gpu '.deep.tested_bytes / .deep.free_bytes > 0.95 and .deep.memory_gbps > 0.9 * .measured.read_gbps and .deep.burn.highest_celsius > 0')" true
    same "$(fact '.nodes[0].ipc')" ok
}

use_nvidia_opencl() {
    # Some driver installs leave the vendor file out.
    mkdir vendors && echo libnvidia-opencl.so.1 >vendors/nvidia.icd
    export OCL_ICD_VENDORS=$PWD/vendors
}

@test "OpenCL finds the same GPU, with rates within 10% of CUDA's" {
    launch gpumuster --save cuda.json
    use_nvidia_opencl
    launch gpumuster --backend opencl --deep --require compute,memory
    verdict 0
    same "$(fact --slurpfile cuda cuda.json '.nodes[0].gpus[0] as $ours | $cuda[0].nodes[0].gpus[0] as $theirs | [$ours.id == $theirs.id,
        (("h2d_gbps", "d2h_gbps", "read_gbps", "copy_gbps") as $key | $ours.measured[$key] / $theirs.measured[$key] > 0.9)] | all')" true
}

@test "each OpenCL rank builds and runs a kernel of its own" {
    use_nvidia_opencl
    mpich -n 3 gpumuster --backend opencl --ranks-per-gpu 3
    verdict 0
    same "$(gpu .tried_by)" '["0","1","2"]'
}

@test "the real kernels notice one flipped bit, wherever it is" {
    [ -x "$BUILD/tests/sabotaged/gpumuster-cuda" ] || skip "it needs the build tree"
    sabotaged_copy "$BUILD" cuda
    sabotage_is_noticed 2000000000
}

@test "peer copies and a split product are verified, on one GPU listed twice" {
    [ -x "$BUILD/tests/sabotaged/gpumuster-cuda" ] || skip "it needs the build tree"
    sabotaged_copy "$BUILD" cuda
    TWIN=1 launch gpumuster --deep --ignore bandwidth-low,compute-slow,peer-slow,check-skipped
    verdict 0
    same "$(fact '[.nodes[0].gpus[].deep | .peers[0].gbps > 0 and .bf16_tflops > 0]')" '[true,true]'
    TWIN=1 SABOTAGE=send launch gpumuster --deep --ignore bandwidth-low,compute-slow,peer-slow,check-skipped
    verdict 2 data-corrupt:fail:node
    says "1 wrong word in the copy to GPU 1"
}

@test "two GPUs copy to each other, and one flipped bit is noticed" {
    [ -x "$BUILD/tests/sabotaged/gpumuster-cuda" ] || skip "it needs the build tree"
    (($(nvidia-smi -L | grep -c ^GPU) > 1)) || skip "it needs two GPUs"
    sabotaged_copy "$BUILD" cuda
    CUDA_VISIBLE_DEVICES=0,1 launch gpumuster --deep --require peer
    verdict 0
    CUDA_VISIBLE_DEVICES=0,1 SABOTAGE=send launch gpumuster --deep
    verdict 2 data-corrupt:fail:node
}

@test "under torchrun there is one report, and a LOCAL_RANK without a GPU fails" {
    need torchrun
    launch torchrun --no-python --nproc-per-node 3 gpumuster
    same "$((status != 0)) $(count_of '^gpumuster 0')" "1 1"
    status=$(fact .exit_status) reasons 1 map-invalid.local-rank:fail:job
    launch torchrun --standalone --no-python --nproc-per-node 3 gpumuster --deep --ranks-per-gpu 3 --require memory,ipc
    verdict 0
    same "$(fact '[(.nodes[0].ranks | length), .trials[0].outcome]')" '[3,"ok"]'
    launch torchrun --no-python --nproc-per-node 2 gpumuster exec --ranks-per-gpu 2 -- python -c \
        'import os, torch; print("sum", int(torch.ones(3, device=int(os.environ["LOCAL_RANK"])).sum()))'
    same "$status $(grep -o sum <<<"$output" | wc -l)" "0 2"
}

@test "exec names the GPU by UUID" {
    mpich -n 1 gpumuster exec -- gpumuster --map first
    verdict 0
    same "$(fact '.nodes[0].views[0].environment[0]')" "CUDA_VISIBLE_DEVICES=$(gpu .id)"
}
