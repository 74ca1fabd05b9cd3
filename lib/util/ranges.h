/* Sets of numbers in Linux list form ("0-7,64-71"): CPUs and ranks. */
#pragma once

#include <sched.h>

#include "util/text.h"

typedef struct {
    long long *at;
    size_t count;
} Numbers;

void numbers_add(Numbers *numbers, long long number);
/* Sorts the numbers, of which there must be some, and points to the upper middle one. */
long long *numbers_median(Numbers *numbers) __attribute__((returns_nonnull));
/* Sorts the numbers and drops repeats. */
void numbers_tidy(Numbers *numbers);
/* Tidies `numbers` and writes them as ranges, each zero-padded to `width`. */
const char *numbers_fold(Numbers *numbers, int width);

void values_sort(double *values, size_t count);
/* The upper quartile of `count` values, which it sorts; -1 of none. Faults only lower a figure. */
double upper_quartile(double *values, size_t count);

enum { MAX_CPUS = 8192 };
typedef struct {
    cpu_set_t bits[MAX_CPUS / CPU_SETSIZE];
} Cpus;

/* NULL, and anything malformed, is the empty set. */
Cpus cpus_parse(const char *list);
const char *cpus_format(const Cpus *cpus);
int cpus_count(const Cpus *cpus);
Cpus cpus_and(const Cpus *a, const Cpus *b);
void cpus_add(Cpus *to, const Cpus *more);
bool cpus_meet(const Cpus *a, const Cpus *b);
bool cpus_within(const Cpus *part, const Cpus *whole);
/* The calling thread's affinity. */
Cpus cpus_allowed(void);
bool cpus_bind(const Cpus *cpus);
