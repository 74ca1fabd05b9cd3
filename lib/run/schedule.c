#include "run/schedule.h"

#include "model/net_settings.h"

static bool under_deep(const Settings *settings)
{
    return settings->deep;
}

static bool under_burn(const Settings *settings)
{
    return settings->burn_seconds > 0;
}

static bool when_required(const Settings *settings)
{
    return texts_contain(settings->require, "gpu-aware-mpi") && !settings->passive;
}

#define COLLECTIVE(action, ...) \
    { \
        action, TRACK_LAST, __VA_ARGS__, .worker = WORKER_FABRIC, .preparing = "starting NCCL" \
    }

const Test schedule[] = {
    {TASK_REPEAT, TRACK_NODE, plan_repeat},
    {TASK_DUPLEX, TRACK_NODE, plan_duplex, under_deep},
    {TASK_TOGETHER, TRACK_NODE, plan_all_at_once, under_deep},
    {TASK_PEERS, TRACK_NODE, plan_peers, under_deep},
    {TASK_GEMM, TRACK_NODE, plan_all_at_once, under_deep},
    {TASK_GEMM_ALONE, TRACK_NODE, plan_gemm_alone, under_deep},
    {TASK_BURN, TRACK_NODE, plan_all_at_once, under_burn},
    /* These come late, because a second process on a GPU would disturb the timings. */
    {TASK_KERNEL, TRACK_NODE, plan_kernels},
    {TASK_IPC, TRACK_NODE, plan_ipc, under_deep, .trial = TRIAL_IPC,
     .preparing = "offering device memory"},
    /* It keeps all the memory that it takes. */
    {TASK_MEMORY, TRACK_NODE, plan_all_at_once, under_deep},

    {TASK_PINGPONG, TRACK_JOB, plan_pingpong, .trial = TRIAL_MPI, .each_way = true,
     .worker = WORKER_MPI},

    {TASK_OPEN_FABRIC, TRACK_LAST, plan_open_fabric, fabric_is_wanted, TRIAL_OPEN,
     .worker = WORKER_FABRIC},
    /* Both ends connect, then the first writes, and then the second. */
    {TASK_RDMA, TRACK_LAST, plan_rails, fabric_is_wanted, TRIAL_RDMA, .each_way = true,
     .worker = WORKER_FABRIC, .preparing = "opening the adapters", .more_stages = 2},
    COLLECTIVE(TASK_ALLREDUCE, plan_within_hosts, fabric_is_wanted, TRIAL_ALLREDUCE),
    COLLECTIVE(TASK_ALLREDUCE, plan_between_gpus, fabric_is_wanted, TRIAL_ALLREDUCE),
    COLLECTIVE(TASK_ALLREDUCE, plan_nccl_rails, fabric_is_wanted, TRIAL_ALLREDUCE),
    COLLECTIVE(TASK_ALLREDUCE, plan_job, fabric_is_wanted, TRIAL_ALLREDUCE),
    COLLECTIVE(TASK_ALLTOALL, plan_alltoall, under_deep, TRIAL_ALLTOALL),
    {TASK_RECOUNT_PORTS, TRACK_LAST, plan_recount_ports, fabric_is_wanted, .worker = WORKER_FABRIC},

    /* It may end the channel itself. */
    {TASK_DEVICE_BUFFER, TRACK_LAST, plan_device_buffer, when_required,
     .trial = TRIAL_DEVICE_BUFFER, .worker = WORKER_MPI, .preparing = "preparing a device buffer"},
};
const size_t schedule_length = COUNT_OF(schedule);

const Test *schedule_find(Action action)
{
    for (size_t i = 0; i < schedule_length; i++)
        if (schedule[i].action == action)
            return &schedule[i];
    return NULL;
}
