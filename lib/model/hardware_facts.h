/* The facts of GPUs and adapters, and the options that they are judged with. See facts.h. */
#pragma once

#include "model/condition.h"

/* clang-format off */
#define CORRUPTION_FIELDS(F, R) \
    F(TEXT, test, "the transfer or test that returned wrong data") \
    F(INT, words, "how many 4-byte words were wrong") \
    F(TEXTS, offsets, "byte offsets of some of them, in hexadecimal")

#define HOP_FIELDS(F, R) \
    F(TEXT, pci, "the device at the lower end of this PCIe link") \
    F(TEXT, port, "the port at its upper end, where one is visible") \
    F(INT, generation, "its PCIe generation") \
    F(INT, width, "its lanes") \
    F(INT, max_generation, "the highest generation that both ends support") \
    F(INT, max_width, "the most lanes that both ends support")

#define MEASURED_FIELDS(F, R) \
    F(REAL, h2d_gbps, "pinned host memory to device") \
    F(REAL, d2h_gbps, "device to pinned host memory") \
    F(REAL, read_gbps, "device memory read") \
    F(REAL, copy_gbps, "device memory copy, bytes read plus written") \
    F(INT, buffer_bytes, "the device memory that the tests used") \
    F(FLAG, shrunk, "the buffer was made smaller to fit the free memory") \
    F(FLAG, repeated, "a low reading was taken again with the node's other GPUs idle") \
    F(FLAG, disturbed, "another process came onto the GPU meanwhile") \
    F(INT, clock_reasons, "NVML's clock event reasons under load") \
    R(ENUM, Slowdown, slowdown, "what held the clocks back under load") \
    R(LIST, Hop, links, "the PCIe links from the GPU up to the CPU, under load") \
    R(LIST, Corruption, corrupt, "wrong data")

#define PEER_FIELDS(F, R) \
    F(TEXT, gpu, "the id of the GPU that received the copy") \
    F(TEXT, path, "nvlink-RANK, pcie, host where there is no peer access, or staged under OpenCL") \
    F(REAL, gbps, "the rate of the copy") \
    F(FLAG, repeated, "it was taken again with the other pairs idle") \
    F(INT, wrong_words, "how much of it did not arrive")

#define BURN_FIELDS(F, R) \
    F(REAL, seconds, "how long the product was repeated") \
    F(FLAG, cut, "it was ended before its time") \
    F(REAL, tflops, "its best rate in the last two seconds") \
    F(INT, lowest_clock_mhz, "the lowest multiprocessor clock") \
    F(INT, max_clock_mhz, "the highest that the GPU has") \
    F(INT, highest_celsius, "the highest temperature") \
    F(INT, highest_watts, "the highest power draw") \
    F(INT, pcie_replays, "PCIe replays during the burn")

#define DEEP_FIELDS(F, R) \
    F(INT, free_bytes, "the memory that was free for the memory test") \
    F(INT, tested_bytes, "how much of it was tested") \
    F(REAL, memory_gbps, "the rate of that test, writing and reading") \
    F(REAL, fp32_tflops, "the matrix product in single precision") \
    F(REAL, fp64_tflops, "in double precision") \
    F(REAL, bf16_tflops, "in bfloat16") \
    F(FLAG, repeated, "the product was taken again with the node's other GPUs idle") \
    F(TEXT, no_product, "why there was no product") \
    F(REAL, duplex_gbps, "both directions of host transfer at once, added") \
    F(REAL, together_gbps, "the same while all the node's GPUs do so") \
    R(LIST, Corruption, miscomputed, "wrong products; words counts rows, and offsets are row numbers") \
    R(LIST, Peer, peers, "copies to the other GPUs") \
    R(PART, Burn, burn, "the results of --burn")

/* No text or list but `error`: a burn copies this record out of memory that it then frees. */
#define HEALTH_FIELDS(F, R) \
    F(FLAG, read, "the driver answered for this GPU") \
    F(TEXT, error, "the driver's error, if the GPU stopped answering") \
    F(INT, ecc_mode, "1 if ECC is on, else 0") \
    F(INT, default_ecc_mode, "the same as the model is shipped; read where ECC is off") \
    F(INT, ecc_uncorrected, "uncorrected ECC errors since the driver was loaded") \
    F(INT, ecc_corrected, "corrected ones") \
    F(INT, lifetime_ecc_uncorrected, "uncorrected ECC errors over the GPU's life") \
    F(INT, lifetime_ecc_corrected, "corrected ones") \
    F(FLAG, sram_worn, "its SRAM has had more errors than the vendor allows") \
    F(INT, ecc_deferred, "errors that AMD's hardware has marked, and that nothing has read") \
    F(INT, rows_remapped, "memory rows replaced over the GPU's life") \
    F(INT, rows_uncorrectable, "those of them that were replaced for uncorrectable errors") \
    F(INT, pages_retired, "memory pages retired over the GPU's life") \
    F(INT, pages_pending, "bad pages that amdgpu will retire once they are free") \
    F(INT, pages_unretired, "those that it could not retire") \
    F(FLAG, remap_pending, "a row remapping waits for a reset") \
    F(FLAG, remap_failed, "a row could not be remapped") \
    F(FLAG, retirement_pending, "a page retirement waits for a reset") \
    F(FLAG, repair_pending, "the repair of a memory channel or of a TPC waits for a reset") \
    F(FLAG, unrepairable, "it has bad memory that nothing can take out of use") \
    F(FLAG, inforom_corrupt, "the flash memory that holds its records is corrupt") \
    R(ENUM, Recovery, recovery, "what the driver asks to be done with it") \
    F(INT, recovery_action, "NVML's code for that: 0 none, 1 reset, 2 reboot, 3 drain peer traffic, 4 drain and reset") \
    F(INT, persistence_mode, "1 if persistence mode is on, else 0") \
    F(FLAG, partitioned, "MIG is on") \
    F(INT, power_limit_watts, "the enforced power limit") \
    F(INT, default_power_limit_watts, "the limit that the model is shipped with") \
    F(INT, celsius, "the GPU's temperature before any load") \
    F(INT, memory_celsius, "that of its memory") \
    F(INT, slowdown_celsius, "the temperature at which the hardware slows it; read where it is warm") \
    R(ENUM, Slowdown, slowdown, "what held the clocks back before any load") \
    F(INT, clock_reasons, "NVML's clock event reasons at that time") \
    F(INT, bar1_bytes, "the window through which the host and adapters reach its memory") \
    F(INT, bar1_used_bytes, "how much of that is taken") \
    F(INT, pcie_width, "the lanes of its own link before any load") \
    F(INT, max_pcie_width, "the most that the GPU and its slot support; read where there are fewer than 16") \
    F(INT, pcie_replays, "PCIe replays since the driver was loaded") \
    F(INT, new_pcie_replays, "those that came during the run") \
    F(INT, nvlinks, "the NVLinks that it has") \
    F(INT, nvlinks_active, "those that are up") \
    F(FLAG, nvlinks_to_switch, "they lead to a switch") \
    F(FLAG, nvlinks_to_gpu, "they lead to other GPUs") \
    F(INT, nvlink_errors, "CRC errors, symbol errors and replays on them; read under --passive and --deep") \
    F(INT, new_nvlink_errors, "those that came during the run") \
    F(INT, nvlink_recoveries, "how often one of them was lost and had to be trained again") \
    F(INT, new_nvlink_recoveries, "how often during the run") \
    F(INT, xgmi_links, "its xGMI links to other GPUs") \
    F(INT, hive_gpus, "the GPUs that xGMI joins it with, itself included") \
    R(ENUM, FabricMembership, fabric, "its place in a switched fabric") \
    F(INT, fabric_state, "NVML's code for that: 1 not started, 2 in progress, 3 completed") \
    F(INT, fabric_status, "NVML's status for a completed fabric registration") \
    F(INT, fabric_mask, "NVML's health mask of the fabric") \
    F(INT, fabric_summary, "NVML's summary of it: 0 none, 1 healthy, 2 unhealthy, 3 limited capacity")

#define GPU_FIELDS(F, R) \
    F(TEXT, id, "the UUID, else the PCI address, else platform and index") \
    F(TEXT, name, "the model") \
    R(ENUM, Vendor, vendor, "who made the GPU") \
    F(TEXT, pci, "the PCI address as sysfs writes it") \
    F(INT, index, "its number in nvidia-smi, else in its back end") \
    F(TEXT, compute_capability, "major.minor") \
    F(TEXT, model, "PCI vendor and device id; for AMD and Intel") \
    F(TEXT, target, "AMD's instruction set, with its features where the runtime tells them") \
    F(TEXT, partition_mode, "AMD's compute and memory partition modes, as CPX/NPS4") \
    F(TEXT, hive, "the id of its xGMI hive") \
    F(INT, memory_bytes, "total device memory") \
    F(INT, memory_clock_khz, "the highest memory clock") \
    F(INT, memory_bus_bits, "width of the memory bus") \
    F(REAL, peak_gbps, "2 x clock x bus width / 8") \
    F(INT, cache_bytes, "size of the last cache level") \
    F(INT, multiprocessors, "its multiprocessors or compute units") \
    F(FLAG, integrated, "its memory is the host's") \
    F(FLAG, cpu, "a CPU that OpenCL offers as a device") \
    F(FLAG, coherent, "shares memory or a coherent link with the CPU, so PCIe limits do not apply") \
    F(FLAG, slice, "a MIG slice, a partition, a tile or a virtual GPU") \
    F(FLAG, mig_empty, "MIG is on and no slice exists") \
    F(FLAG, mps, "reached through a live MPS server") \
    R(ENUM, ComputeMode, compute_mode, "absent for the default") \
    F(TEXT, serial, "the board's serial number") \
    F(INT, module_id, "the position on its baseboard") \
    F(TEXT, vbios, "the VBIOS version") \
    F(TEXT, fabric_clique, "its fabric's cluster and clique: only GPUs of one clique reach each other") \
    F(TEXT, imex, "the state of the service that shares its memory with other nodes") \
    F(TEXTS, slices, "the UUIDs of its MIG slices; only in an inventory") \
    F(INT, used_bytes, "memory in use before the check") \
    F(FLAG, busy, "another process was using it") \
    F(TEXTS, processes, "those processes, where they are visible") \
    F(INT, unseen_processes, "for ps: how many that the driver lists cannot be seen from here") \
    F(INT, utilization_percent, "for ps: the share of the time in which it had kernels running") \
    F(INT, clock_mhz, "for ps: its multiprocessor clock") \
    F(TEXTS, leftovers, "those of them that belong to the job that has ended") \
    F(FLAG, contested, "another check was using it, and had to be waited for") \
    F(FLAG, excluded, "left out by --gpus") \
    F(FLAG, unlisted, "the driver has it, and the runtime does not offer it") \
    F(FLAG, no_runtime, "it is known from its driver alone, for want of OpenCL") \
    F(TEXTS, error_blocks, "the parts of an AMD GPU that have had uncorrected errors, as BLOCK=COUNT") \
    F(TEXTS, failed_queries, "questions about it that the driver should have answered, with their errors") \
    F(TEXTS, tried_by, "under OpenCL, the ranks that built and ran a kernel on it themselves") \
    F(TEXT, unmeasured, "why it has no bandwidths") \
    F(TEXT, error, "the call that failed on it, and how") \
    R(ENUM, ErrorCause, error_cause, "what that error points to") \
    F(FLAG, no_context, "the call that failed was to make a context") \
    R(PART, Health, health, "what the driver knows of its condition") \
    R(PART, Measured, measured, "the best sample of each test") \
    R(PART, Deep, deep, "the results of --deep")

#define AER_FIELDS(F, R) \
    F(INT, corrected, "corrected PCIe errors since boot, at the device and at its port") \
    F(INT, non_fatal, "uncorrected ones that left the link up") \
    F(INT, fatal, "uncorrected ones that reset the link") \
    F(INT, increase, "how many of all three came during the run")

#define BUS_GPU_FIELDS(F, R) \
    F(TEXT, pci, "the PCI address") \
    R(ENUM, Vendor, vendor, "who made the GPU") \
    F(TEXT, model, "PCI vendor and device id") \
    F(TEXT, driver, "the kernel driver bound to it") \
    F(FLAG, headless, "its PCI class is not that of a VGA adapter") \
    F(FLAG, not_in_kfd, "amdgpu holds it, and KFD, all of whose nodes could be read, lacks it") \
    F(TEXT, slot, "the physical slot") \
    F(TEXT, iommu, "the type of its IOMMU group: identity, or DMA or DMA-FQ where addresses are translated") \
    F(TEXTS, acs, "the switch ports above it whose ACS redirects peer traffic; only root can read that") \
    F(TEXTS, xids, "Xid numbers logged since the driver was loaded, with non-fatal where the driver says so") \
    R(LIST, Hop, links, "the PCIe links from the GPU up to the CPU, before any load") \
    R(PART, Aer, aer, "its PCIe errors")

#define PORT_COUNTER_FIELDS(F, R) \
    F(TEXT, name, "as in sysfs") \
    F(INT, total, "its value at the end of the run") \
    F(INT, increase, "how much of that came during the run") \
    F(FLAG, physical, "it counts errors of the port's own cable, and not of the path beyond") \
    F(FLAG, saturated, "it has stopped at its highest value")

#define PORT_FIELDS(F, R) \
    F(TEXT, name, "adapter:port") \
    F(FLAG, active, "the port is up") \
    F(REAL, rate_gbit, "its signalling rate") \
    F(TEXT, state, "its logical state, such as ACTIVE, INIT or DOWN") \
    F(FLAG, link_up, "its physical link is up") \
    F(TEXT, link_layer, "InfiniBand, Ethernet or Slingshot") \
    F(TEXT, driver, "the adapter's driver") \
    F(FLAG, gid_missing, "NCCL_IB_GID_INDEX names an empty entry of its table") \
    F(INT, mtu, "its active MTU, if the fabric tests could open it for reliable connections") \
    F(TEXT, unopened, "why they could not") \
    F(TEXT, firmware, "the adapter's firmware version") \
    F(TEXT, pci, "the adapter's PCI address") \
    R(LIST, Hop, links, "the PCIe links from the adapter up to the CPU") \
    R(PART, Aer, aer, "the adapter's PCIe errors") \
    R(LIST, PortCounter, counters, "the error counters that are not 0")

/* From `gpu` on, a row is also a key of the site file. */
#define SITE_SECTION_FIELDS(F, R) \
    F(TEXT, source, "the file and line of the section") \
    F(TEXT, name, "its name") \
    F(FLAG, everywhere, "it names no nodes") \
    F(TEXTS, thresholds, "its thresholds and least rates, as NAME=VALUE") \
    F(TEXTS, gpu, "the GPUs that it is for; all if absent") \
    F(INT, gpus, "the number of GPUs") \
    F(TEXT, model, "text that each GPU's name contains") \
    F(REAL, memory_gib, "each GPU's memory") \
    F(TEXT, ecc, "on or off") \
    F(INT, power_limit_watts, "each GPU's power limit") \
    F(INT, pcie_generation, "the generation of each GPU's link") \
    F(INT, pcie_width, "its lanes") \
    F(INT, nvlinks, "the NVLinks that are up on each GPU") \
    F(INT, rdma_ports, "the RDMA ports that are active") \
    F(REAL, rdma_gbit, "their rate") \
    F(TEXTS, drivers, "the driver versions that are allowed") \
    F(TEXTS, fail, "findings and reasons that fail") \
    F(TEXTS, warn, "those that warn") \
    F(TEXTS, note, "those that are notes") \
    F(TEXTS, waive, "those that are waived") \
    F(TEXT, until, "the last day of the waiver, in UTC") \
    F(TEXT, why, "the reason for it")

#define SETTINGS_FIELDS(F, R) \
    F(TEXT, map, "--map") \
    F(INT, ranks_per_gpu, "--ranks-per-gpu") \
    F(INT, gpus_per_node, "--gpus-per-node") \
    F(TEXT, gpus, "--gpus") \
    F(INT, gpus_granted, "the GPUs that the node must have, going by the scheduler's numbers for those of the job") \
    F(FLAG, ps, "the report is of gpumuster ps") \
    F(TEXT, job, "--job") \
    F(INT, ended_job, "in an epilog: the job that has ended") \
    F(INT, ended_job_uid, "and its user") \
    F(TEXT, expect_nodes, "--expect-nodes") \
    R(ENUM, Backend, backend, "--backend") \
    F(TEXT, device_type, "--device-type") \
    F(TEXT, mpi, "--mpi") \
    F(TEXT, meet, "--meet") \
    F(REAL, timeout_seconds, "--timeout") \
    F(REAL, burn_seconds, "--burn") \
    F(FLAG, deep, "--deep") \
    F(FLAG, fabric, "--fabric") \
    F(FLAG, fabric_implied, "--deep, or --app in a PyTorch job, brought in what applies of it") \
    F(FLAG, passive, "--passive") \
    F(FLAG, exclusive, "--exclusive") \
    F(FLAG, strict, "--strict") \
    F(TEXTS, ignore, "--ignore") \
    F(TEXTS, require, "--require") \
    F(TEXTS, thresholds, "--threshold, as NAME=VALUE")

#define NODE_HARDWARE_FIELDS(F, R) \
    F(TEXT, driver, "the version of the loaded NVIDIA kernel module") \
    F(TEXT, amdgpu_version, "that of amdgpu, unless it is the kernel's own") \
    F(FLAG, bus_read, "the PCI bus was listed") \
    F(FLAG, kernel_log_read, "the kernel log was searched for Xids") \
    F(INT, nvswitches, "the NVSwitches on the PCI bus, if there are any") \
    F(TEXTS, sxids, "NVSwitch errors logged since the driver was loaded, with non-fatal where the driver says so") \
    F(FLAG, virtual_machine, "a hypervisor runs it; recorded where there is a GPU or an RDMA port") \
    F(TEXT, site_file, "the site file that was read for it") \
    F(TEXT, site_error, "why that could not be read in time") \
    R(LIST, SiteSection, site, "the sections of that file that apply to it, in their order") \
    F(FLAG, verbs_missing, "it has RDMA adapters and no usable verbs library or device") \
    F(FLAG, no_baseline, "in a merge: it was checked without the baselines of other nodes") \
    R(PART, Settings, options, "in a merge: its own options, where they are more than those that all share") \
    R(LIST, Gpu, gpus, "each GPU that some rank sees") \
    R(LIST, BusGpu, bus, "the GPUs on the PCI bus, usable or not") \
    R(LIST, Port, ports, "RDMA ports")

/* In dependency order. */
#define HARDWARE_RECORDS(X) \
    X(Corruption, CORRUPTION_FIELDS) X(Hop, HOP_FIELDS) X(Measured, MEASURED_FIELDS) \
    X(Peer, PEER_FIELDS) X(Burn, BURN_FIELDS) X(Deep, DEEP_FIELDS) X(Health, HEALTH_FIELDS) \
    X(Gpu, GPU_FIELDS) X(Aer, AER_FIELDS) X(BusGpu, BUS_GPU_FIELDS) X(PortCounter, PORT_COUNTER_FIELDS) \
    X(Port, PORT_FIELDS) X(SiteSection, SITE_SECTION_FIELDS) X(Settings, SETTINGS_FIELDS)
/* clang-format on */
