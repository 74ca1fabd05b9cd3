/* What is published of AMD's and Intel's data-centre GPUs, whose drivers tell less than NVML. */
#pragma once

#include "model/facts.h"

typedef struct {
    const char *models; /* a pattern for PCI vendor and device ids */
    const char *name;
    const char *target; /* AMD's instruction set */
    /* A healthy GPU's memory speed in GB/s, of one tile where it has several; 0 if not known. */
    double read_gbps, copy_gbps;
    int tiles;       /* where there are several */
    bool integrated; /* its memory is the host's */
    bool meshed;     /* on its board, every GPU has as many xGMI links as any other */
} Product;

/* `model` is as "1002:74a1". NULL if it is not known. */
const Product *product_of_model(const char *model);
/* The product whose speeds a GPU should have. A report from before GPUs had a `model` has only a
 * name or a target, and then it is the slowest product that fits. NULL if there is none. */
const Product *product_for_speed(const Gpu *gpu);
