#!/usr/bin/env bats
# ps and a real mpi4py under a real Slurm.
# shellcheck disable=SC2016,SC2154 # the job expands its own variables; bats sets output
load common
load slurm
load ps

teardown() {
    [ -z "${CLUSTER_PID-}" ] || inside scancel --user root
}

@test "ps beside a running job gives one report for its nodes, against the GPUs that it was granted" {
    write_rank
    node node1 4 && node node2 4
    job 1 inside srun -w node2 --gres=gpu:1 ./rank "0 9000 90"
    job 4 inside srun -N2 --ntasks-per-node=2 --gres=gpu:2 bash -c 'exec ./rank "${CUDA_VISIBLE_DEVICES%,*}+L*$((!SLURM_NODEID)) 9000 45"'
    local id mpi
    id=$(inside squeue -h -t running -S -i -o %i | head -n 1)
    for mpi in none pmi2; do
        slurm srun --overlap --jobid "$id" --mpi=$mpi gpumuster ps --save "$REPORT"
        reasons 1 gpu-oversubscribed.beside-idle:fail:job
        same "$(count_of '^gpumuster 0') $(placement)" "1 0:0 1:1 0:0 2:1 3:1"
        says "in job $id" "node2: idle: GPU 2 (0000:30:00.0) -" --gpus-per-task=1
    done
    slurm srun --overlap --jobid $((id - 1)) gpumuster ps --save "$REPORT"
    verdict 0
}

@test "ps names a process whose job has ended, and not one of a running job that came over ssh" {
    write_rank
    job 1 inside srun -w node1 --gres=gpu:1 ./rank "0 9000 90"
    local id
    id=$(inside squeue -h -t running -o %i)
    job 1 inside env SLURM_JOB_ID="$id" ./rank "0 9000 0"
    slurm gpumuster ps --save "$REPORT"
    verdict 0
    inside scancel "$id"
    timeout 20 nsenter -t "$CLUSTER_PID" -n -m -p -u sh -c 'while [ -n "$(squeue -h)" ]; do sleep 0.1; done'
    sed -i 1d nodes/any/processes
    slurm gpumuster ps --save "$REPORT"
    reasons 2 gpu-busy.leftover:fail:node
    says "job $id left process"
}

@test "conda's mpi4py is held against srun's protocol, as the real job is" {
    need_mpi4py
    echo 'from mpi4py import MPI; assert MPI.COMM_WORLD.size == 2' >train.py
    slurm srun -n2 --mpi=pmi2 "$MPI4PY" train.py
    same $status 0
    slurm srun -n2 --gpus-per-task=1 --mpi=pmi2 gpumuster --passive --app "$MPI4PY" --app train.py
    verdict 0
    says "MPICH 4.3"
    slurm srun -n2 --mpi=pmix "$MPI4PY" train.py
    ((status))
    slurm srun -n2 --gpus-per-task=1 --mpi=pmix gpumuster --passive --app "$MPI4PY" --app train.py
    verdict 1 launcher-mismatch:fail:job
    says --mpi=pmi2
}
