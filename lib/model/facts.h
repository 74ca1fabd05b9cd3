/* Every fact that a report can hold, with those of hardware_facts.h and fabric_facts.h. A row here
 * is a struct member, a JSON key and its schema. */
#pragma once

#include "model/enums.h"
#include "model/fabric_facts.h"
#include "model/hardware_facts.h"
#include "model/process_facts.h"

/* clang-format off */
#define VIEW_FIELDS(F, R) \
    F(TEXT, id, "a digest of all that decides which devices a rank sees") \
    R(ENUM, Backend, backend, "the runtime that listed them") \
    F(FLAG, listed, "the back end answered, perhaps with an error") \
    F(TEXTS, gpus, "the ids of the visible GPUs, in the application's order") \
    F(TEXT, unsupported, "why this build cannot list devices") \
    F(INT, error_code, "the back end's code for a failure to list devices") \
    F(TEXT, error, "its text") \
    F(INT, driver_cuda, "the CUDA version that the driver library serves, as 1000 x major + 10 x minor") \
    F(INT, runtime_cuda, "the CUDA version that gpumuster was built with") \
    F(FLAG, no_opencl, "OpenCL was tried, and there is no loader") \
    F(TEXT, void_entry, "NAME=ENTRY, where one of AMD's variables ends at an entry that names no GPU") \
    F(TEXTS, cpu_devices, "OpenCL devices that were left out for not being GPUs") \
    F(TEXT, driver_library, "the libcuda.so.1 that was loaded") \
    F(TEXT, driver_error, "what the loader said, if libcuda.so.1 is there and cannot be loaded") \
    F(TEXT, driver_entry, "the folder in which the loader found it") \
    F(REAL, start_seconds, "how long the driver took to start, if that was over a second") \
    F(TEXTS, failed_queries, "questions about no known GPU that the driver should have answered, with their errors") \
    F(INT, nvml_status, "the result of nvmlInit") \
    F(TEXT, nvml_library, "the NVML library that was loaded") \
    F(TEXTS, answering, "PCI addresses of the GPUs that answer NVML") \
    F(TEXTS, answering_ids, "their UUIDs") \
    F(TEXTS, lost, "NVML's error for each GPU that it counts and cannot reach, as INDEX=ERROR") \
    F(FLAG, confined, "the driver refused it access to some GPU") \
    F(INT, device_files, "how many /dev/nvidiaN this view may open") \
    F(TEXTS, denied, "device files that exist and may not be opened") \
    F(TEXTS, denied_by_mode, "those that their mode denies, as FILE=GROUP MODE") \
    F(FLAG, uvm_missing, "/dev/nvidia-uvm does not exist") \
    F(FLAG, mps, "an MPS control pipe exists") \
    F(INT, open_files, "the limit on open files, if it is under 1024") \
    F(INT, address_bytes, "the limit on address space, unless unlimited") \
    F(TEXT, container, "the sign that this view is inside a container") \
    F(TEXTS, environment, "the variables that bear on the diagnosis, as NAME=VALUE")

#define MPI_FIELDS(F, R) \
    F(TEXT, id, "a digest of the path and build") \
    R(ENUM, MpiFamily, family, "its ABI") \
    F(TEXT, version, "product and version") \
    F(TEXT, build, "a digest of the library's description of itself") \
    F(TEXT, path, "the library's real path") \
    F(TEXT, launcher, "the launcher installed beside it") \
    F(FLAG, pmix, "it speaks PMIx to its launcher") \
    F(TEXT, gl_plugin, "the file that gives its hwloc a GL plug-in") \
    F(TEXT, gpu_aware, "yes or no, as the library says of itself") \
    F(FLAG, cuda_switched_off, "it was built with CUDA support, and a setting turns that off")

#define LAUNCHER_FIELDS(F, R) \
    R(ENUM, LauncherId, name, "absent without a launcher") \
    F(TEXT, path, "the process that started the ranks of this node") \
    F(TEXT, version, "its version") \
    R(ENUM, LaunchProtocol, protocol, "as offered to the ranks") \
    F(TEXT, gpu_binding, "how srun bound GPUs to tasks, such as per_task:1 or single:2") \
    F(TEXT, broken, "what cut the ranks off from it") \
    F(FLAG, cleared, "its variables were removed, and nothing else tells the size of the job") \
    F(INT, granted_hosts, "how many hosts the scheduler granted the job, if several") \
    F(INT, size, "how many processes it started") \
    F(INT, local_size, "how many of them on this node") \
    F(TEXT, command, "the program that users run to start it") \
    F(TEXT, mpicc, "the real path of the mpicc on PATH")

#define LIBRARY_FIELDS(F, R) \
    F(TEXT, name, "the name that the loader was asked for") \
    F(TEXT, path, "the real path that it resolved to; absent if it was not found") \
    F(TEXT, build, "its build id, else its size") \
    F(TEXT, needed_by, "the file that asks for it") \
    F(TEXT, unused_at, "a folder off the search path that has it") \
    F(TEXT, hides, "another copy, which has a symbol that this one lacks") \
    F(TEXT, found_in, "the entry of LD_LIBRARY_PATH that puts this one first") \
    F(INT, cpu_level, "the level of x86-64 that it needs, if it states one above the baseline") \
    F(TEXT, module, "the Python module whose import loads it") \
    F(FLAG, optional, "the program may never load it, or may do without it") \
    F(FLAG, vital, "its device code is the program's own, or its framework's") \
    F(FLAG, assisted, "an extension whose package loads libraries itself, so it may get symbols from those")

#define FRAMEWORK_FIELDS(F, R) \
    F(TEXT, name, "torch, jax, cupy, tensorflow or mpi4py") \
    F(TEXT, version, "as it was installed") \
    F(TEXT, path, "its folder") \
    F(FLAG, optional, "the program may never import it, or may do without it") \
    F(TEXT, gpus, "what it was built for: cuda, rocm, xpu, other or none") \
    F(INT, cuda_runtime, "the CUDA version that it states, where no library tells") \
    F(TEXT, lacks, "a library that it needs for GPUs, looks for at run time and will not find")

#define CODE_FIELDS(F, R) \
    F(TEXT, path, "a file that holds device code") \
    F(TEXTS, targets, "sm_NN for machine code and compute_NN for PTX; in hip_code, as gfx90a:xnack-") \
    F(INT, toolkit, "the CUDA version that wrote its PTX") \
    F(FLAG, unreadable, "some of it is in a form that gpumuster does not know")

#define APP_FIELDS(F, R) \
    F(TEXT, id, "a digest of the name and of the environment it was resolved in") \
    F(TEXT, name, "as given to --app") \
    F(TEXT, path, "the ELF file that was inspected") \
    F(TEXT, build, "its build id, else its size") \
    F(TEXT, problem, "why it cannot be started") \
    F(TEXTS, unchecked, "what the inspection could not see") \
    F(TEXTS, unresolved, "symbol versions and symbols that no library provides") \
    F(TEXTS, unresolved_optional, "the same for optional libraries, and those of them that are damaged") \
    F(INT, cpu_level, "the level of x86-64 that it needs, if it states one above the baseline") \
    F(INT, node_cpu_level, "the level that the node has") \
    F(TEXT, script, "of a Python program: its file; path is then the interpreter's") \
    F(TEXT, script_build, "a digest of that file") \
    F(TEXT, python, "the interpreter, as the job starts it") \
    F(TEXT, python_version, "its version") \
    F(TEXTS, missing_modules, "modules that are surely imported and not found, as MODULE=IMPORTER") \
    F(TEXT, doubt, "why those may be found after all") \
    F(FLAG, mpi_optional, "it has an MPI library, and may never start it") \
    R(LIST, Framework, frameworks, "the frameworks that it imports") \
    F(INT, cuda_runtime, "the CUDA version that it needs") \
    R(LIST, Library, libraries, "all that it loads at start") \
    R(LIST, Code, hip_code, "its device code for AMD's GPUs") \
    R(LIST, Code, code, "its device code")

#define RANK_FIELDS(F, R) \
    F(INT, rank, "the rank in the job") \
    F(INT, local_rank, "the rank within the node") \
    F(TEXT, gpu, "the id of its GPU: assumed from --map when it sees several") \
    F(TEXT, cpus, "its CPU affinity") \
    F(TEXT, view, "the id of its view of the devices") \
    F(TEXT, gpus_per_rank, "its --gpus-per-rank, unless that is 1") \
    F(INT, threads, "OMP_NUM_THREADS") \
    F(INT, memlock_bytes, "its locked-memory limit, unless unlimited") \
    F(TEXT, namespaces, "its user, IPC and PID namespaces") \
    F(FLAG, assumed, "known only from the launcher's count of local ranks") \
    F(TEXTS, apps, "the ids of its applications") \
    F(TEXT, mpi, "the id of its MPI library") \
    R(ENUM, MpiState, mpi_state, "how far its MPI got") \
    R(ENUM, ChannelKind, channel, "how it met the other ranks") \
    F(TEXT, mpi_error, "what the library or the loader said") \
    F(FLAG, mpi_broken, "an MPI library was found, and could not be loaded") \
    F(FLAG, mpi_optional, "nothing says that the job uses MPI") \
    F(INT, world_size, "the size of its MPI_COMM_WORLD, where that is not the launcher's") \
    F(INT, shared_leader, "the lowest rank of its MPI_COMM_TYPE_SHARED group") \
    F(INT, shared_size, "the size of that group") \
    F(TEXTS, reached_by, "ranks whose messages arrived while the first collectives hung") \
    F(TEXT, device_buffer, "ok, or how sending a device buffer went wrong") \
    F(TEXT, large_message, "how a large message from the node's previous rank went wrong") \
    F(TEXT, network, "the id of its view of the network") \
    F(TEXT, nccl_host, "its NCCL_HOSTID") \
    F(TEXT, nccl_library, "the NCCL or RCCL that the fabric tests loaded") \
    F(INT, nccl_version, "its version, as 10000 x major + 100 x minor + patch") \
    F(TEXT, nccl_error, "why there is none") \
    F(TEXT, terms, "its version and shared options, where the ranks differ in them") \
    F(REAL, paused_seconds, "how long it, or a worker of its, was kept from running") \
    F(TEXT, usage_error, "what is wrong with its command line")

#define INCIDENT_FIELDS(F, R) \
    F(TEXT, id, "tells incidents apart") \
    R(ENUM, IncidentKind, kind, "what happened") \
    F(TEXT, stage, "what was being done, in words") \
    R(ENUM, MpiStage, mpi_stage, "the same, of the MPI worker") \
    F(INT, signal, "the signal that ended the worker") \
    R(ENUM, WorkerRole, worker, "to which worker") \
    F(INT, rank, "the rank that it happened to") \
    F(TEXT, host, "the host of a silent rank") \
    F(REAL, seconds, "how long the worker had been running without progress") \
    F(TEXT, call, "the driver call that had not returned") \
    F(TEXT, gpu, "the id of the GPU of that call, if no other GPU had one under way") \
    F(FLAG, starting, "the call starts the driver or makes a context") \
    F(TEXT, waiting_for, "what else than the driver the call was waiting for: a file or a socket") \
    F(FLAG, stopped, "the worker had been stopped by a signal") \
    F(INT, stuck_pid, "a process that outlived SIGKILL") \
    F(TEXT, detail, "how the worker ended and what it printed")

#define DEVICE_FIELDS(F, R) \
    F(TEXT, pci, "the PCI address") \
    R(ENUM, DeviceKind, kind, "what it is") \
    R(ENUM, Vendor, vendor, "who made the GPU") \
    F(TEXT, model, "PCI vendor and device id") \
    F(TEXT, name, "the model of a GPU, or the interface of a NIC") \
    F(FLAG, rdma, "an RDMA adapter") \
    F(TEXT, network, "Slingshot or EFA, for an adapter of theirs") \
    F(INT, index, "a GPU's number in its vendor's runtime, or that of its first slice") \
    F(INT, slices, "the partitions or tiles that the runtime shows in its place") \
    F(TEXTS, uuids, "ROCm's UUID for it or for each slice, empty where it has none; for topo only") \
    F(TEXTS, files, "a GPU's device file, or one for each partition; for topo only") \
    F(TEXT, card, "its DRM card; for topo only") \
    F(TEXT, cores, "the logical numbers of the cores near it; for topo only") \
    F(TEXT, cpus, "the CPUs near it") \
    F(INT, numa, "the NUMA node near it, where there is exactly one") \
    F(INT, package, "the package near it, where there is exactly one") \
    F(TEXTS, bridges, "the host bridge and then each PCI bridge down to it") \
    F(TEXTS, xgmi, "the GPUs that it reaches over xGMI") \
    F(TEXTS, xe_links, "those that it reaches over Xe Link") \
    F(TEXTS, nvlinks, "NVLink peers, as PCI=LINKS or switch=LINKS")

#define DOMAIN_FIELDS(F, R) \
    F(INT, numa, "the NUMA node's number") \
    F(INT, package, "its package") \
    F(TEXT, cpus, "its CPUs") \
    F(INT, cores, "its core count")

#define LAYOUT_FIELDS(F, R) \
    F(TEXT, cpus, "every CPU of the machine") \
    F(TEXT, allowed, "those that the job's cpuset permits") \
    F(TEXT, error, "why the topology is not known") \
    F(TEXTS, cores, "the CPUs of each permitted core; for topo only") \
    F(TEXTS, sockets, "the logical numbers of each package's cores; for topo only") \
    R(LIST, Domain, domains, "the NUMA nodes that have CPUs") \
    R(LIST, Device, devices, "GPUs and NICs in bus order")

#define PARTNER_FIELDS(F, R) \
    F(INT, rank, "the first rank of the other node") \
    F(TEXT, host, "its host name") \
    F(REAL, latency_us, "half the best round trip") \
    F(REAL, gbps, "the rate of sending to it") \
    F(INT, wrong_words, "how much of what it sent arrived wrong") \
    F(FLAG, disturbed, "other processes took one end's CPU during the best sample") \
    F(FLAG, unfinished, "the exchange did not end in time")

#define NODE_FIELDS(F, R) \
    F(TEXT, hostname, "as the kernel has it; in a pod, the name of the node if that is given") \
    F(TEXT, boot_id, "tells apart machines of one name") \
    F(TEXT, scheduler_name, "Slurm's name for the node") \
    F(TEXT, time, "when it was checked, in UTC") \
    NODE_HARDWARE_FIELDS(F, R) \
    F(INT, shm_free_bytes, "free space in /dev/shm; 0 if it cannot be written") \
    F(TEXTS, addresses, "IPv4 addresses, as ADDRESS=INTERFACE") \
    F(TEXTS, false_displays, "the ports of X displays 0 to 9 on which something else listens") \
    F(TEXTS, idle_nics, "the NICs that are up and that the network test did not use") \
    F(TEXT, switches, "the switches above it from the top down, as Slurm's topology has them") \
    F(TEXT, name_loops_back, "the loopback address to which its host name resolves, in a torchrun job of several nodes") \
    R(LIST, Network, networks, "its ranks' distinct views of the network") \
    R(LIST, NcclSetting, nccl_settings, "what NCCL's configuration files add to those") \
    F(FLAG, nccl_files_unread, "those files could not be read in time") \
    R(LIST, Trial, trials, "on their way to the report's own list; never in a report") \
    F(TEXT, ipc, "ok, or why one rank could not read another's device memory") \
    F(FLAG, ipc_unsupported, "that reason is that the GPUs do not support it") \
    R(LIST, Partner, partners, "the nodes that the network was tested with") \
    R(LIST, Rank, ranks, "its ranks") \
    R(LIST, Process, processes, "for ps: what runs on its GPUs; its ranks are then theirs") \
    R(LIST, View, views, "the distinct views of its devices") \
    R(PART, Launcher, launcher, "what started the ranks") \
    R(LIST, Mpi, mpis, "the distinct MPI libraries") \
    R(LIST, App, apps, "the applications, as resolved here") \
    R(PART, Layout, layout, "the topology") \
    R(LIST, Incident, incidents, "work that did not finish")

#define FAULT_FIELDS(F, R) \
    F(TEXT, reason, "the reason of the finding") \
    F(TEXT, blame, "job, node or unknown") \
    F(FLAG, unfinished, "it says only that the check did not finish") \
    F(TEXT, test, "the check that found it") \
    F(TEXT, time, "when") \
    F(TEXT, host, "on which node") \
    F(TEXT, gpu, "the id of its GPU") \
    F(TEXT, pci, "where that GPU was") \
    F(TEXT, summary, "as in a finding") \
    F(TEXTS, evidence, "as in a finding") \
    F(TEXT, fix, "as in a finding")

#define SNAPSHOT_FIELDS(F, R) \
    F(TEXT, version, "the gpumuster that made the report") \
    F(TEXT, time, "when, in UTC") \
    F(REAL, seconds, "how long the run took to reach its verdict") \
    R(PART, Settings, options, "the options that it was judged with") \
    F(TEXTS, superseded, "hosts for which an older report was dropped in a merge") \
    F(FLAG, collected, "--expect-nodes is held against saved reports, and not against a launch") \
    F(TEXT, baseline_error, "why --baseline could not be read in time") \
    R(LIST, Fault, standing, "failures of merged reports that the facts here no longer show, and no later run has cleared") \
    R(LIST, Incident, incidents, "ranks that never answered") \
    R(LIST, Trial, trials, "each test between ranks; partners, ipc and device_buffer sum them up") \
    R(LIST, Node, baselines, "the known-good nodes given to --baseline") \
    R(LIST, Node, nodes, "every node")

#define TASK_FIELDS(F, R) \
    R(ENUM, Action, action, "what a worker is to do") \
    F(INT, id, "comes back in the result") \
    F(TEXT, view, "the id of the view that it works in") \
    F(TEXTS, targets, "the GPUs or files to do it to") \
    F(INT, rank, "the rank that is to do it") \
    F(INT, first_part, "of the node's matrix product: the part of the first target") \
    F(INT, parts, "and how many there are") \
    F(INT, seed, "chooses the data that several workers share") \
    F(FLAG, waited, "another check has only just left the GPUs") \
    R(LIST, Endpoint, members, "of a trial: all who take part") \
    F(INT, position, "this rank's place among them") \
    F(FLAG, preparing, "only get ready, and give the bytes that the others need") \
    F(TEXTS, swapped, "those bytes, from each member") \
    F(INT, stage, "how many stages of the round have gone before") \
    R(LIST, TaskShare, shares, "of a fabric test: this rank's GPUs or ports in the round's parties") \
    F(REAL, seconds, "how long it may take") \
    R(PART, Settings, settings, "the options")

#define RESULT_FIELDS(F, R) \
    F(INT, id, "of the task") \
    F(TEXT, bytes, "for the other members, after preparing") \
    R(PART, Trial, trial, "what this member saw") \
    R(LIST, TaskShare, shares, "of a fabric test: the same for each share") \
    F(TEXT, facts, "and what it adds to the rank's Node") \
    F(FLAG, spent, "the worker can do no more, and is to be replaced")

/* In dependency order. */
#define RECORDS(X) \
    HARDWARE_RECORDS(X) FABRIC_RECORDS(X) \
    X(Partner, PARTNER_FIELDS) X(View, VIEW_FIELDS) X(Mpi, MPI_FIELDS) \
    X(Launcher, LAUNCHER_FIELDS) X(Library, LIBRARY_FIELDS) X(Code, CODE_FIELDS) \
    X(Framework, FRAMEWORK_FIELDS) \
    X(App, APP_FIELDS) X(Rank, RANK_FIELDS) X(Incident, INCIDENT_FIELDS) \
    X(Device, DEVICE_FIELDS) X(Domain, DOMAIN_FIELDS) X(Layout, LAYOUT_FIELDS) \
    PROCESS_RECORDS(X) \
    X(Node, NODE_FIELDS) X(Fault, FAULT_FIELDS) X(Snapshot, SNAPSHOT_FIELDS) \
    X(Task, TASK_FIELDS) X(Result, RESULT_FIELDS)
/* clang-format on */

RECORDS(DECLARE_RECORD)

/* The item of a list whose first field, a text, is `key`; NULL if there is none. */
#define FIND(list, key) \
    ((__typeof__(*(list).at))facts_find((void *const *)(list).at, (list).count, key))
void *facts_find(void *const *items, size_t count, const char *key);
/* For SORT, by that field. */
int facts_compare(const void *a, const void *b);

/* By SIGKILL, which comes from outside: no library ends itself that way. */
bool incident_is_a_kill(const Incident *incident);
