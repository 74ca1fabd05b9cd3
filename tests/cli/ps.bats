#!/usr/bin/env bats
# gpumuster ps.
# shellcheck disable=SC2016,SC2154 # jq expands its own variables; bats sets output
load common
load ps
load amd

setup() {
    common_setup
    need_fake_gpus
    need_mpich
    write_rank
}

teardown() {
    end_jobs
}

@test "a healthy job is listed, passes, and CUDA is not started" {
    job 2 env SECRET_TOKEN=hunter2 OMP_NUM_THREADS=1 mpiexec.mpich -n 2 ./rank "L 30000 97"
    node_has any cudaGetDeviceCount=crash
    ps_here
    verdict 0
    same "$(placement)" "0:0 1:1"
    same "$(fact '.nodes[0].processes[1] | [.user, .command, .memory_bytes / 1048576, .uses[0].share_percent, .environment]')" \
        "[\"$(id -un)\",\"sleep\",30000,97,[\"OMP_NUM_THREADS=1\"]]"
    says "$(fact '.nodes[0].processes[1].pid') $(id -un) sleep - 1 30000 MiB 97% $(sed -n 's/^Cpus_allowed_list:\t//p' /proc/self/status)"
    run ! grep hunter2 "$REPORT"
    same "$(<nodes/any/log)" ""
}

@test "eight GPUs whose driver takes its time are asked at once" {
    node any 1 latency=0.03
    ps_here
    one=$elapsed_ms
    node any 8 latency=0.03
    ps_here
    same "$status $(fact '[.nodes[0].gpus[].index] | join(" ")')" "0 0 1 2 3 4 5 6 7"
    echo "# 30 ms a call: $one ms for one GPU, $elapsed_ms ms for eight" >&3
    ((one > 300 && elapsed_ms < 3 * one))
}

@test "ranks piled on one GPU fail beside an idle one, unless the job was given only that one" {
    job 2 mpiexec.mpich -n 2 ./rank "0 9000 45"
    ps_here
    reasons 1 gpu-oversubscribed.beside-idle:fail:job
    says "GPU 0 (0000:10:00.0) has ranks 0-1" "idle: GPU 1" "choose its GPU by local rank"
    end_jobs
    job 2 env CUDA_VISIBLE_DEVICES=0 mpiexec.mpich -n 2 ./rank "0 9000 45"
    ps_here
    reasons 0 gpu-oversubscribed.undeclared:warn:job
    ps_here --ranks-per-gpu 2
    verdict 0
}

@test "stray contexts on GPU 0 are named under Open MPI, but not a rank's second GPU or a peer's mapped memory" {
    need mpiexec.openmpi
    node any 4
    job 4 mpiexec.openmpi -n 4 ./rank "0 520 0" "L 20000 90"
    ps_here
    reasons 0 gpu-oversubscribed.stray:warn:job
    same "$(finding gpu-oversubscribed .ranks)" "[1,2,3]"
    says "holds 1560 MiB" torch.cuda.set_device
    end_jobs
    job 2 mpiexec.mpich -n 2 ./rank "2*L 20000 90" "2*L+1 600 0" "2-2*L 0 0"
    ps_here
    verdict 0
}

@test "torchrun's workers have their ranks" {
    need_torchrun torch
    job 2 "$TORCHRUN" --standalone --no-python --nproc-per-node 2 ./rank "1-L 9000 80"
    ps_here
    verdict 0
    same "$(placement) $(fact '.nodes[0].processes[0].launcher')" "0:1 1:0 torchrun"
}

@test "a job is judged only against its own GPUs, and a display or MPS's server is no job" {
    node any 4
    job 1 env CUDA_VISIBLE_DEVICES=0 mpiexec.mpich -n 1 ./rank "0 9000 40"
    job 1 env CUDA_VISIBLE_DEVICES=0 mpiexec.mpich -n 1 ./rank "0 9000 40"
    job 1 ./rank "1 9000 40"
    job 1 ./rank "3 200 0 graphics"
    cp "$(command -v sleep)" nvidia-cuda-mps-server
    job 0 ./nvidia-cuda-mps-server 30
    gpu_process any 3 "${JOBS[-1]}" 30 0
    ps_here
    verdict 0
    ps_here --job 404
    verdict 0 check-skipped:warn:unknown
    says "job 404 has no process on a GPU"
    job 1 env CUDA_VISIBLE_DEVICES=1,2,3 ./rank "1 9000 40"
    ps_here
    reasons 0 gpu-idle.granted:warn:job
    says "has 3 GPUs here; idle: GPU 2 (0000:30:00.0), GPU 3"
}

@test "ranks squeezed onto one core, or far from their GPU, are named" {
    two_sockets 1
    job 2 mpiexec.mpich -n 1 taskset -c 0 ./rank "0 9000 90" : -n 1 taskset -c 1 ./rank "1 9000 90"
    ps_here
    verdict 0
    same "$(fact '[.findings[].id]')" '[]'
    end_jobs
    job 2 mpiexec.mpich -n 2 taskset -c 0 ./rank "L 9000 90"
    ps_here
    verdict 0 affinity-remote:warn:job cpu-oversubscribed:warn:job
    same "$(finding affinity-remote .ranks)" "[1]"
    says "2 ranks on 1 CPU"
}

@test "where a GPU lies is read from sysfs, and one that is near no CPU accuses no rank" {
    local devices=nodes/any/root/sys/bus/pci/devices
    export HWLOC_SYNTHETIC="pack:2 [numa] core:1 pu:1"
    node any 2
    echo 0 | tee $devices/0000:10:00.0/{local_cpulist,numa_node} >/dev/null
    echo 1 | tee $devices/0000:20:00.0/{local_cpulist,numa_node} >/dev/null
    job 2 mpiexec.mpich -n 1 taskset -c 0 ./rank "0 9000 90" : -n 1 taskset -c 1 ./rank "1 9000 90"
    ps_here
    verdict 0
    echo 0 | tee $devices/0000:20:00.0/{local_cpulist,numa_node} >/dev/null
    echo 1 | tee $devices/0000:10:00.0/{local_cpulist,numa_node} >/dev/null
    ps_here
    verdict 0 affinity-remote:warn:job
    same "$(finding affinity-remote .ranks)" "[0,1]"
    echo | tee $devices/0000:{1,2}0:00.0/local_cpulist >/dev/null
    ps_here
    verdict 0
}

@test "a throttled GPU is said to hold the others back, and one at its usual power limit is not" {
    node any 3 reasons=4
    job 3 mpiexec.mpich -n 3 ./rank "L 9000 99"
    ps_here
    verdict 0
    echo "healthy reasons=72 mhz=600" >nodes/any/hot && sed -i '2d;1r nodes/any/hot' nodes/any/gpus
    ps_here
    verdict 2 gpu-throttled:fail:node
    says "runs at 600 MHz" "it holds back 2 other ranks"
}

@test "a rank that has outlived its launcher is named, and a process under nohup is not" {
    job 1 sh -c 'nohup ./rank "0 9000 0" &'
    ps_here
    verdict 0
    job 1 sh -c 'MPI_LOCALNRANKS=1 PMI_RANK=0 ./rank "1 9000 0" &'
    [ "$(cut -d ' ' -f 4 "/proc/$(tail -n 1 started)/stat")" = 1 ] || skip "another process adopts orphans here"
    ps_here
    reasons 0 gpu-busy.orphan:warn:unknown
    says "process $(tail -n 1 started) (sleep)" "End the process"
}

@test "processes that cannot be seen are counted, and their GPU is not called idle" {
    job 1 env CUDA_VISIBLE_DEVICES=0,1 ./rank "0 9000 90"
    gpu_process any 1 5000001 9000 50
    gpu_process any 1 5000002 9000 40
    ps_here
    verdict 0
    says "(2 unseen)"
    # In a container, a pid of the host's may also be that of a stranger.
    mkdir -p nodes/any/root/proc/self/ns && : >nodes/any/root/proc/self/ns/pid
    ps_here
    verdict 0
    same "$(fact '[.nodes[0] | .processes, .gpus[].unseen_processes]')" '[null,1,2]'
}

@test "of another user's process it shows what anyone may see" {
    need setpriv
    [ "$(id -u)" = 0 ] || skip "it needs root, to be two users"
    job 2 mpiexec.mpich -n 2 ./rank "0 9000 45"
    # Nobody else may enter the folders of the test, or perhaps the build.
    launch setpriv --reuid 65534 --regid 65534 --clear-groups --inh-caps +dac_read_search --ambient-caps +dac_read_search \
        gpumuster ps --format json
    echo "$output" >"$REPORT"
    verdict 0
    same "$(fact '[.nodes[0].processes[] | [.user, .command, .rank, .unread]] | unique')" '[["root","sleep",null,true]]'
    skipped mapping "other users' processes"
}

@test "under mpiexec there is one report for the nodes, with each process once" {
    node node1 2 && node node2 2
    job 2 mpiexec.mpich -n 2 ./rank "L 9000 90"
    mv nodes/any/processes nodes/node1/
    job 2 mpiexec.mpich -n 2 ./rank "0 9000 45"
    mv nodes/any/processes nodes/node2/
    hydra_nodes 2 -ppn 2 gpumuster ps --save "$REPORT"
    verdict 1 gpu-oversubscribed:fail:job
    same "$(count_of '^gpumuster 0') $(placement) $(finding gpu-oversubscribed .nodes)" '1 0:0 1:1 0:0 1:0 ["node2"]'
}

@test "every format works, a name stays text, and a saved report is judged alike" {
    cp "$(command -v sleep)" $'<b>"x\e[2J'
    job 0 ./$'<b>"x\e[2J' 30
    gpu_process any 1 "${JOBS[-1]}" 700 3
    job 2 mpiexec.mpich -n 2 ./rank "0 9000 45"
    ps_here
    lacks $'\e'
    local live=$output
    cp "$REPORT" ps.json
    /usr/bin/python3 -m jsonschema -i ps.json "$SOURCE/docs/report.schema.json"
    launch gpumuster report ps.json
    same "$output" "$live"
    ps_here --format html
    says "<td>&#60;b&#62;"
    ps_here --format csv
    says node,gpu,pid,user,command,job,rank,memory_mib,share_percent,cpus ",1,9000,45,"
    ps_here --format line
    says gpu-oversubscribed
    ps_here --format prometheus
    says "gpumuster_process_gpu_ratio{" 'rank="1"} 0.45'
    ! command -v promtool >/dev/null || promtool check metrics <<<"$output"
    launch gpumuster --passive --baseline ps.json
    same $status 64
    launch gpumuster report ps.json "$SOURCE/examples/h100.json"
    same $status 64
}

@test "without a GPU, or with a driver that fails or hangs, it does not pass" {
    node any 0
    ps_here
    verdict 1 gpu-none:fail:job
    node any 2
    node_has any nvmlInit_v2=18
    ps_here
    verdict 4 check-skipped:fail:unknown
    node any 2 1:nvmlDeviceGetComputeRunningProcesses_v2=999
    ps_here
    verdict 0 check-skipped:warn:unknown
    node any 2 1:nvmlDeviceGetComputeRunningProcesses_v2=hang
    ps_here --timeout 2
    verdict 4 stalled:fail:unknown
    nothing_is_left
}

@test "on AMD's GPUs it goes by KFD" {
    amd_node 3
    echo 98 >"$(gpu_dir 0)/gpu_busy_percent"
    job 2 env ROCR_VISIBLE_DEVICES=0,1 mpiexec.mpich -n 2 ./rank
    local pids
    mapfile -t pids <started
    kfd_process "${pids[0]}" 1 $((9000 << 20)) && kfd_process "${pids[0]}" 2 0
    kfd_process "${pids[1]}" 2 $((9000 << 20))
    ps_here
    verdict 0
    says "9000 MiB 98%"
    kfd_process "${pids[1]}" 2 0 && kfd_process "${pids[1]}" 1 $((9000 << 20))
    ps_here
    reasons 1 gpu-oversubscribed.beside-idle:fail:job
    same "$(placement)" "0:0 1:0"
    lacks "GPU 2"
}
