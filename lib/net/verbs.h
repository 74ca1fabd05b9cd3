/* A reliable connection on one port, through libibverbs, which is loaded at run time. */
#pragma once

#include <infiniband/verbs.h>

#include "util/text.h"

enum { QUEUE_DEPTH = 256 };

/* What the other end needs. Both are the same build, on machines of one byte order. */
typedef struct {
    union ibv_gid gid;
    uint64_t memory;
    uint32_t queue, key;
    uint32_t lid, mtu;
} Address;

typedef struct {
    struct ibv_context *context;
    struct ibv_port_attr attributes;
    uint8_t number, gid_index;
    struct ibv_pd *domain;
    struct ibv_mr *region;
    struct ibv_cq *completions;
    struct ibv_qp *queue;
    Address own;
} Verbs;

/* Each of these leaves errno as the failing call set it. */

/* `name` is ADAPTER:PORT. NULL if it cannot be opened, or offers no reliable connection. */
Verbs *verbs_open(const char *name, const char **error);
/* `dma_buf` is a descriptor for the memory, or -1. */
bool verbs_register(Verbs *verbs, void *memory, size_t bytes, int dma_buf, const char **error);
/* In place of the last one. */
bool verbs_new_queue(Verbs *verbs, const char **error);
bool verbs_connect(Verbs *verbs, const Address *other, const char **error);
const char *verbs_status_text(enum ibv_wc_status status);
