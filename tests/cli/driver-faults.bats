#!/usr/bin/env bats
# Every call of the stand-in CUDA runtime, cuBLAS and NVML goes wrong on one GPU of several. The
# calls are read from the stand-ins, so a new one is tried without a word here.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets output
load common

calls() {
    cat "$SOURCE"/tests/fake/{runtime,kernels,cublas,nvml}.c |
        sed -nE 's/^(cudaError_t|nvmlReturn_t|int) ((cuda|kernel_|cublas|nvml)[A-Za-z0-9_]+)\(.*/\2/p' | sort -u |
        grep -vxE 'cudaGetLastError|nvmlDeviceGet(Name|ComputeMode|ProcessUtilization|UtilizationRates)' # one clears errors; the rest serve topo, exec and ps
}

# try CALL FAULT: starts the least check that reaches the call, with the fault on GPU 1 of 2.
try() {
    local name=$1 words=(nvlinks=18) check=(gpumuster --mpi none --gpus-per-rank all)
    case $1 in
    cudaHostAlloc) words+=(cudaHostRegister=801) ;;
    *Graphics*) words+=(1:used_mib=600 1:graphics_pid=1) ;;
    *MPS*) words+=(mps=1) ;;
    *MigDevice*) words+=(1:slice=1) ;;
    *MaxPcie*) words+=(1:bus=153) ;; # as in a virtual machine, sysfs has no link to show
    *Retired*) words+=(nvmlDeviceGetRemappedRows=3) ;;
    *Ipc*) check=(mpiexec.mpich -n 2 bash -c 'CUDA_VISIBLE_DEVICES=$(((MPI_LOCALRANKID + $0) % 2)) exec gpumuster "$@"' "$([[ $1 == *Open* ]] && echo 0 || echo 1)" --deep) ;;
    *Peer* | *P2P* | *StreamCreate* | cublas* | kernel_generate | kernel_sum_rows) check+=(--deep) ;;
    *FabricInfoV) words+=(fabric=3 fabric_mask=0) ;;
    *DefaultEccMode) words+=(ecc_mode=0 default_ecc_mode=0) ;;
    *TemperatureThreshold) words+=(celsius=80) ;;
    *Inforom) check+=(--passive) ;;
    *ClockInfo | *PowerUsage) check+=(--burn 0.3) ;;
    esac
    node "$name" 2 "${words[@]}" "1:$1=$2"
    case $1 in nvmlInit_v2 | nvmlDeviceGetCount_v2 | cudaGetDeviceCount | cudaDriverGetVersion) node_has "$name" "$1=$2" ;; esac
    beside "$name" bash -c '"$@" <>silence' - "${check[@]}" --exclusive --threshold hung_call_seconds=2 --threshold hung_start_seconds=2 --timeout 40
}

never_clean_and_never_another() {
    local call
    need_mpich
    mkfifo silence
    (($(calls | wc -l) > 55))
    for call in $(calls); do
        while (($(jobs -r | wc -l) >= $2)); do wait -n || :; done
        try "$call" "$1"
    done
    wait
    for call in $(calls); do
        result_of "$call" >/dev/null
        same "$call $(grep -c -m 1 "^fault $call" "nodes/$call/log")" "$call 1"
        same "$call $(fact '[.findings[] | select(.severity != "note" and .id != "cpu-oversubscribed")]
            | [length > 0, ([.[] | select(.id != "check-skipped") | .evidence[] | select(test(": GPU 0 "))] | length)]')" "$call [true,0]" ||
            { echo "$output" && false; }
    done
}

@test "a call that fails" {
    never_clean_and_never_another 999 2
}

@test "a call that crashes" {
    never_clean_and_never_another crash 2
}

@test "a call that hangs" {
    never_clean_and_never_another hang 6
}
