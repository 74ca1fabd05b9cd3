/* The closed sets among the facts. A row is a constant and its name in a report. */
#pragma once

#include "model/launchers.h"
#include "model/record.h"
#include "model/vendors.h"

/* clang-format off */
#define BACKEND_VALUES(V) V(BACKEND_AUTO, "auto") V(BACKEND_CUDA, "cuda") V(BACKEND_OPENCL, "opencl")
#define DEVICE_KIND_VALUES(V) V(DEVICE_GPU, "gpu") V(DEVICE_NIC, "nic")
#define COMPUTE_MODE_VALUES(V) V(MODE_EXCLUSIVE, "exclusive") V(MODE_PROHIBITED, "prohibited")
#define ERROR_CAUSE_VALUES(V) \
    V(CAUSE_HARDWARE, "hardware") V(CAUSE_BUILD, "build") V(CAUSE_BUSY, "busy") V(CAUSE_MEMORY, "memory") \
    V(CAUSE_OTHER, "other")
#define PROTOCOL_VALUES(V) V(PROTOCOL_PMI, "pmi") V(PROTOCOL_PMIX, "pmix")
#define FAMILY_VALUES(V) V(FAMILY_MPICH, "mpich") V(FAMILY_OPENMPI, "openmpi")
/* alone: MPI made it a job of its own. unserved: this build has no module for the library. */
#define MPI_STATE_VALUES(V) \
    V(STATE_JOINED, "joined") V(STATE_ALONE, "alone") V(STATE_FAILED, "failed") V(STATE_WAITING, "waiting") \
    V(STATE_MISSING, "missing") V(STATE_UNSERVED, "unserved") V(STATE_UNUSED, "unused")
#define INCIDENT_KIND_VALUES(V) \
    V(INCIDENT_STALLED, "stalled") V(INCIDENT_CRASHED, "crashed") V(INCIDENT_GARBLED, "garbled") \
    V(INCIDENT_SILENT, "silent") V(INCIDENT_UNREAD, "unread") V(INCIDENT_INTERRUPTED, "interrupted")
#define WORKER_ROLE_VALUES(V) \
    V(WORKER_GPU, "gpu") V(WORKER_HOST, "host") V(WORKER_APP, "app") V(WORKER_MPI, "mpi") V(WORKER_KVS, "kvs") \
    V(WORKER_FABRIC, "fabric")
#define MPI_STAGE_VALUES(V) \
    V(STAGE_LOADING, "loading") V(STAGE_ROLL_CALL, "roll-call") V(STAGE_INIT, "init") \
    V(STAGE_COLLECTIVES, "collectives") V(STAGE_ROUTING, "routing") V(STAGE_TESTING, "testing") \
    V(STAGE_FINALIZE, "finalize")
#define CHANNEL_VALUES(V) \
    V(CHANNEL_MPI, "mpi") V(CHANNEL_PMI, "pmi") V(CHANNEL_PMIX, "pmix") V(CHANNEL_TORCH, "torch-store") \
    V(CHANNEL_SHARED_FOLDER, "shared-folder") V(CHANNEL_LOCAL_FOLDER, "local-folder")
#define TRIAL_TEST_VALUES(V) \
    V(TRIAL_MPI, "mpi") V(TRIAL_DEVICE_BUFFER, "device-buffer") V(TRIAL_IPC, "ipc") V(TRIAL_OPEN, "open") \
    V(TRIAL_RDMA, "rdma") V(TRIAL_ALLREDUCE, "allreduce") V(TRIAL_ALLTOALL, "alltoall")
#define TRIAL_SCOPE_VALUES(V) V(SCOPE_NODE, "node") V(SCOPE_GPUS, "gpus") V(SCOPE_RAIL, "rail") V(SCOPE_JOB, "job")
/* mtu: small packets arrive and large ones do not. stuck: the worker did not answer. silent: nor did its rank. */
#define TRIAL_FAULT_VALUES(V) \
    V(FAULT_MTU, "mtu") V(FAULT_SETUP, "setup") V(FAULT_MEMLOCK, "memlock") V(FAULT_CRASHED, "crashed") \
    V(FAULT_STUCK, "stuck") V(FAULT_SILENT, "silent")
#define TRIAL_OUTCOME_VALUES(V) \
    V(TRIAL_OK, "ok") V(TRIAL_WRONG, "wrong") V(TRIAL_TIMEOUT, "timeout") V(TRIAL_ERROR, "error")
#define ACTION_VALUES(V) \
    V(TASK_PROBE, "probe") V(TASK_RECOUNT, "recount") V(TASK_TOPO, "topo") V(TASK_LAUNCHER, "launcher") \
    V(TASK_LINK, "link") V(TASK_INSPECT, "inspect") V(TASK_IDENTIFY, "identify") V(TASK_SURVEY, "survey") \
    V(TASK_CENSUS, "census") \
    V(TASK_MEASURE, "measure") V(TASK_REPEAT, "repeat") V(TASK_DUPLEX, "duplex") V(TASK_TOGETHER, "together") \
    V(TASK_PEERS, "peers") V(TASK_GEMM, "gemm") V(TASK_GEMM_ALONE, "gemm-alone") V(TASK_BURN, "burn") \
    V(TASK_KERNEL, "kernel") V(TASK_IPC, "ipc") V(TASK_MEMORY, "memory") \
    V(TASK_PINGPONG, "pingpong") V(TASK_DEVICE_BUFFER, "device-buffer") \
    V(TASK_OPEN_FABRIC, "open-fabric") V(TASK_RDMA, "rdma") V(TASK_RECOUNT_PORTS, "recount-ports") \
    V(TASK_ALLREDUCE, "allreduce") V(TASK_ALLTOALL, "alltoall")

#define ENUMS(X) \
    X(LauncherId, LAUNCHER_NONE, LAUNCHER_VALUES) X(Vendor, VENDOR_NONE, VENDOR_VALUES) \
    X(Backend, BACKEND_NONE, BACKEND_VALUES) X(DeviceKind, DEVICE_NONE, DEVICE_KIND_VALUES) \
    X(ComputeMode, MODE_DEFAULT, COMPUTE_MODE_VALUES) X(ErrorCause, CAUSE_NONE, ERROR_CAUSE_VALUES) \
    X(LaunchProtocol, PROTOCOL_NONE, PROTOCOL_VALUES) X(MpiFamily, FAMILY_NONE, FAMILY_VALUES) \
    X(MpiState, STATE_NONE, MPI_STATE_VALUES) X(IncidentKind, INCIDENT_NONE, INCIDENT_KIND_VALUES) \
    X(WorkerRole, WORKER_NONE, WORKER_ROLE_VALUES) X(MpiStage, STAGE_NONE, MPI_STAGE_VALUES) \
    X(ChannelKind, CHANNEL_NONE, CHANNEL_VALUES) X(TrialTest, TRIAL_NONE, TRIAL_TEST_VALUES) \
    X(TrialScope, SCOPE_NONE, TRIAL_SCOPE_VALUES) X(TrialFault, FAULT_NONE, TRIAL_FAULT_VALUES) \
    X(TrialOutcome, TRIAL_UNTRIED, TRIAL_OUTCOME_VALUES) X(Action, TASK_NONE, ACTION_VALUES)
/* clang-format on */

ENUMS(DECLARE_ENUM)
