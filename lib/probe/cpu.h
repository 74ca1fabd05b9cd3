/* The levels of the x86-64 psABI, from 1 for the baseline to 4 for AVX-512. */
#pragma once

/* That of this machine; UNKNOWN on another architecture. */
long long cpu_level(void);
