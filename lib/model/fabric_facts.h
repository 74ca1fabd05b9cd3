/* The facts of the tests between ranks, and of the settings that decide how a job uses the network.
 * facts.h declares their records. */
#pragma once

/* clang-format off */
#define NETWORK_FIELDS(F, R) \
    F(TEXT, id, "a digest of the rest") \
    F(TEXTS, settings, "the variables that choose interfaces and transports, as NAME=VALUE") \
    F(TEXTS, interfaces, "those that are running and have an address, as NAME=4, NAME=6 or NAME=46") \
    F(TEXTS, denied, "the RDMA adapters that it may not open")

#define NCCL_SETTING_FIELDS(F, R) \
    F(TEXT, name, "the variable") \
    F(TEXT, value, "its value") \
    F(TEXT, file, "the configuration file that sets it")

#define ENDPOINT_FIELDS(F, R) \
    F(INT, rank, "the rank that took part") \
    F(TEXT, host, "its node") \
    F(TEXT, nccl_host, "its NCCL_HOSTID") \
    F(TEXT, gpu, "the id of the GPU that it used") \
    F(TEXT, nic, "the adapter that it used") \
    F(TEXT, transport, "what carried its own data, where the members differ in that")

#define TRIAL_FIELDS(F, R) \
    F(INT, round, "trials of one test and round ran at once") \
    R(ENUM, TrialTest, test, "what was tried") \
    R(ENUM, TrialScope, scope, "of a collective: a node's GPUs, two of them, two nodes on one rail, or the job") \
    F(TEXT, rail, "the rail: the usual name of its ports, or the position of its GPUs") \
    R(ENUM, TrialOutcome, outcome, "how it went") \
    R(ENUM, TrialFault, fault, "what kind of failure it was; all but mtu are the one member's own, and say nothing of a path") \
    R(LIST, Endpoint, members, "who took part; a rate is that from the first to the second") \
    F(INT, bytes, "how much was moved; of a collective, the size of its buffer") \
    F(REAL, gbps, "the rate; of a collective, its bus bandwidth") \
    F(REAL, latency_us, "half the best round trip") \
    F(TEXT, transport, "what carried the data, where that is known") \
    F(INT, wrong_words, "how much of the data arrived wrong; over MPI, of what the first member received") \
    F(FLAG, disturbed, "other processes took one end's CPU during the best sample") \
    F(FLAG, unsupported, "the error says that the hardware does not offer this") \
    F(TEXT, detail, "what went wrong") \
    F(TEXTS, idle_nics, "on their way to the first member's node; never in a report")

#define SHARE_FIELDS(F, R) \
    F(INT, id, "comes back in the result") \
    F(INT, position, "its place in the party") \
    F(INT, size, "how many take part") \
    F(TEXT, pci, "the address of its GPU") \
    F(TEXT, gpu, "and the id") \
    F(TEXT, nic, "its port; in a result, the one that NCCL chose") \
    F(TEXT, bytes, "from the other end of the party; in a result, for it") \
    R(PART, Trial, trial, "in a result: what this member saw")

#define FABRIC_RECORDS(X) \
    X(Network, NETWORK_FIELDS) X(NcclSetting, NCCL_SETTING_FIELDS) X(Endpoint, ENDPOINT_FIELDS) \
    X(Trial, TRIAL_FIELDS) X(TaskShare, SHARE_FIELDS)
/* clang-format on */
