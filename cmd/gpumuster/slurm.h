/* This node in Slurm, through scontrol. */
#pragma once

#include "util/text.h"

typedef struct {
    const char *name;
    bool known;         /* the controller answered */
    bool drained;       /* or down */
    bool ours;          /* the reason is one that gpumuster gave, itself or through NHC */
    const char *reason; /* as scontrol shows it; or, if it is not known, what scontrol said */
} SlurmNode;

const char *slurm_node_name(void);
SlurmNode slurm_look(void);
bool slurm_drain(const SlurmNode *node, const char *reason, const char **error);
bool slurm_resume(const SlurmNode *node, const char **error);
