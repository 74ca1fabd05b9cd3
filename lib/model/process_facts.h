/* The processes that gpumuster ps finds on the GPUs. See facts.h. */
#pragma once

/* clang-format off */
#define GPU_USE_FIELDS(F, R) \
    F(TEXT, gpu, "the id of a GPU on which the process has a context") \
    F(INT, memory_bytes, "its device memory there") \
    F(INT, share_percent, "the share of the last second in which it had kernels running there") \
    F(FLAG, graphics, "it only draws there")

#define PROCESS_FIELDS(F, R) \
    F(INT, pid, "its process id") \
    F(TEXT, user, "its user's name, else the number") \
    F(TEXT, command, "its name, as the kernel has it; never its arguments") \
    F(TEXT, job, "the scheduler's id of its job") \
    R(ENUM, LauncherId, launcher, "what started it as a rank") \
    F(TEXT, launch, "tells that launch from every other on the node") \
    F(INT, rank, "its rank in the launch") \
    F(INT, local_rank, "its rank within the node") \
    F(TEXTS, gpus, "the ids of its GPUs") \
    F(INT, memory_bytes, "its device memory on all of them") \
    F(TEXT, cpus, "the CPUs that any of its threads may use") \
    F(TEXT, allowed, "those of its cpuset, if that is not gpumuster's own") \
    F(INT, waiting_threads, "its threads that are runnable and have long been short of a CPU") \
    F(TEXTS, environment, "the variables that place it, as NAME=VALUE") \
    F(FLAG, unread, "its environment may not be read") \
    F(FLAG, service, "it serves every job, as MPS and DCGM do, or is a check") \
    F(TEXT, job_state, "what Slurm says of its job, if no step of that job holds it: ended, or unknown") \
    F(FLAG, orphaned, "the launcher that started it has gone") \
    R(LIST, GpuUse, uses, "what it does on each GPU")

/* In dependency order. */
#define PROCESS_RECORDS(X) X(GpuUse, GPU_USE_FIELDS) X(Process, PROCESS_FIELDS)
/* clang-format on */
