#include "util/ranges.h"

#include <ctype.h>

void numbers_add(Numbers *numbers, long long number)
{
    _Static_assert(sizeof number == sizeof(void *), "numbers grow like a list of pointers");
    numbers->at = list_reserve(numbers->at, numbers->count);
    numbers->at[numbers->count++] = number;
}

static int numbers_compare(const void *a, const void *b)
{
    long long x = *(const long long *)a, y = *(const long long *)b;
    return (x > y) - (x < y);
}

long long *numbers_median(Numbers *numbers)
{
    SORT(*numbers, numbers_compare);
    return &numbers->at[numbers->count / 2];
}

void numbers_tidy(Numbers *numbers)
{
    SORT(*numbers, numbers_compare);
    size_t kept = 0;
    for (size_t i = 0; i < numbers->count; i++)
        if (!kept || numbers->at[i] != numbers->at[kept - 1])
            numbers->at[kept++] = numbers->at[i];
    numbers->count = kept;
}

const char *numbers_fold(Numbers *numbers, int width)
{
    numbers_tidy(numbers);
    Texts ranges = {0};
    for (size_t first = 0, last = 0; first < numbers->count; first = ++last) {
        while (last + 1 < numbers->count && numbers->at[last + 1] - 1 == numbers->at[last])
            last++;
        APPEND(ranges, first == last ? format("%0*lld", width, numbers->at[first])
                                     : format("%0*lld-%0*lld", width, numbers->at[first], width,
                                              numbers->at[last]));
    }
    return join(ranges, ",");
}

Cpus cpus_parse(const char *list)
{
    Cpus cpus = {0};
    while (list && isdigit((unsigned char)*list)) {
        char *end;
        unsigned long first = strtoul(list, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        if (last >= MAX_CPUS || (*end && *end != ','))
            return (Cpus){0};
        for (; first <= last; first++)
            CPU_SET_S(first, sizeof cpus, cpus.bits);
        list = *end ? end + 1 : end;
    }
    return cpus;
}

const char *cpus_format(const Cpus *cpus)
{
    Numbers numbers = {0};
    for (size_t cpu = 0, count = (size_t)cpus_count(cpus); numbers.count < count; cpu++)
        if (CPU_ISSET_S(cpu, sizeof *cpus, cpus->bits))
            numbers_add(&numbers, (long long)cpu);
    return numbers_fold(&numbers, 0);
}

int cpus_count(const Cpus *cpus)
{
    return CPU_COUNT_S(sizeof *cpus, cpus->bits);
}

Cpus cpus_and(const Cpus *a, const Cpus *b)
{
    Cpus both;
    CPU_AND_S(sizeof both, both.bits, a->bits, b->bits);
    return both;
}

void cpus_add(Cpus *to, const Cpus *more)
{
    CPU_OR_S(sizeof *to, to->bits, to->bits, more->bits);
}

bool cpus_meet(const Cpus *a, const Cpus *b)
{
    Cpus both = cpus_and(a, b);
    return cpus_count(&both) > 0;
}

bool cpus_within(const Cpus *part, const Cpus *whole)
{
    Cpus both = cpus_and(part, whole);
    return CPU_EQUAL_S(sizeof both, both.bits, part->bits);
}

Cpus cpus_allowed(void)
{
    Cpus cpus = {0};
    sched_getaffinity(0, sizeof cpus, cpus.bits);
    return cpus;
}

bool cpus_bind(const Cpus *cpus)
{
    return sched_setaffinity(0, sizeof *cpus, cpus->bits) == 0;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

void values_sort(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_doubles);
}

double upper_quartile(double *values, size_t count)
{
    if (!count)
        return -1;
    values_sort(values, count);
    return values[count * 3 / 4];
}
