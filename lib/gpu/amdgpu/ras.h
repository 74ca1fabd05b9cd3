/* The texts of amdgpu's files about errors and links. */
#pragma once

#include "model/facts.h"

/* UNKNOWN where a count is absent. */
typedef struct {
    long long uncorrected, corrected, deferred;
} RasCounts;

/* Lines such as "ue: 0". The file may hold a sentence in their place. */
RasCounts ras_parse_counts(const char *text);
/* Counts a line such as "0x00000123 : 0x00001000 : R". False if it is none. */
bool ras_count_page(const char *line, Health *health);
/* The sum of xgmi_num_links, which has a hexadecimal count for each GPU of the hive; or UNKNOWN. */
long long ras_parse_links(const char *text);
