/* What NCCL's log says of one GPU. A line is "HOST:PID:THREAD [DEVICE] NCCL INFO ...". What is not
 * understood stays unknown. */
#pragma once

#include "util/text.h"

typedef struct {
    const char *transport; /* such as "NET/IB/GDRDMA, P2P" */
    const char *nic;       /* the adapter or interface, if it sent through just one */
    const char *complaint; /* the first warning, which the later ones follow from */
} NcclAccount;

/* Of the lines from offset `start` on; the adapters are numbered further up. */
NcclAccount nccl_log_read(const char *log, size_t start, int device);
