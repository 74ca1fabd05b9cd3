#include "probe/cpu.h"

#include "model/record.h"

long long cpu_level(void)
{
#ifdef __x86_64__
#define HAS(feature) __builtin_cpu_supports(feature)
    if (!(HAS("ssse3") && HAS("sse4.2") && HAS("popcnt")))
        return 1;
    if (!(HAS("avx2") && HAS("fma") && HAS("bmi2")))
        return 2;
    return HAS("avx512f") && HAS("avx512bw") && HAS("avx512dq") && HAS("avx512vl") ? 4 : 3;
#else
    return UNKNOWN;
#endif
}
