/* cuBLAS, on the CPU. dlopen is wrapped, so that a real one on the machine is never loaded. */
#include <dlfcn.h>
#include <library_types.h>

#include "runtime.h"

#define EXPORTED __attribute__((visibility("default")))

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void *__real_dlopen(const char *file, int mode);
void *__wrap_dlopen(const char *file, int mode);
void *__wrap_dlopen(const char *file, int mode)
{
    if (contains(file, "libcublas")) {
        bool there = !scenario_text(NODE, "no_cublas", NULL) &&
                     matches(file, format("*.so.%s", scenario_text(NODE, "cublas", "*")));
        return there ? __real_dlopen(NULL, mode) : NULL;
    }
    /* The driver's library is found only where a test has put one. */
    if (same(file, "libcuda.so.1") && !scenario_text(NODE, "libcuda", NULL))
        return NULL;
    return __real_dlopen(file, mode);
}
/* NOLINTEND(bugprone-reserved-identifier) */

EXPORTED int cublasCreate_v2(void **handle);
int cublasCreate_v2(void **handle)
{
    MAY_FAIL(fake_gpu());
    *handle = allocate(1);
    return 0;
}

static float *as_floats(const void *matrix, cudaDataType type, size_t count)
{
    float *floats = checked(calloc(count, sizeof *floats));
    for (size_t at = 0; at < count; at++) {
        if (type == CUDA_R_16BF)
            memcpy((char *)&floats[at] + 2, (const short *)matrix + at, 2);
        else
            floats[at] = type == CUDA_R_64F ? (float)((const double *)matrix)[at]
                                            : ((const float *)matrix)[at];
    }
    return floats;
}

typedef int Gemm(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const void *alpha, const void *a, cudaDataType a_type, int a_stride, const void *b,
                 cudaDataType b_type, int b_stride, const void *beta, void *c, cudaDataType c_type,
                 int c_stride, int compute, int algorithm);
EXPORTED Gemm cublasGemmEx;

/* Column-major, as the real one is. */
int cublasGemmEx(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                 const void *alpha, const void *a, cudaDataType a_type, int a_stride, const void *b,
                 cudaDataType b_type, int b_stride, const void *beta, void *c, cudaDataType c_type,
                 int c_stride, int compute, int algorithm)
{
    MAY_FAIL(fake_gpu());
    if (!handle || transpose_a || transpose_b || !alpha || !beta || a_stride != m ||
        b_stride != k || c_stride != m || !compute || algorithm != -1)
        return 7;
    size_t rows = (size_t)m, columns = (size_t)n, depth = (size_t)k;
    float *left = as_floats(a, a_type, rows * depth),
          *right = as_floats(b, b_type, depth * columns),
          *sums = checked(calloc(rows * columns, sizeof *sums));
    for (size_t column = 0; column < columns; column++)
        for (size_t i = 0; i < depth; i++)
            for (size_t row = 0; row < rows; row++)
                sums[column * rows + row] += left[i * rows + row] * right[column * depth + i];
    sums[5 * rows + 7] += same(scenario_text(fake_gpu(), "corrupt", NULL), "product") ? 1.0F : 0;
    for (size_t at = 0; at < rows * columns; at++) {
        if (c_type == CUDA_R_64F)
            ((double *)c)[at] = sums[at];
        else
            ((float *)c)[at] = sums[at];
    }
    free(left), free(right), free(sums);
    scenario_log("product %d %d", fake_gpu(), n);
    /* crowded_gflops=RATE is for the first round, which all GPUs make at once. */
    static int products[64];
    double gflops = a_type == CUDA_R_16BF ? 790e3 : 50e3;
    fake_spend("gflops",
               products[fake_gpu()]++ < 12 ? scenario_number(fake_gpu(), "crowded_gflops", gflops)
                                           : gflops,
               2.0 * m * n * k);
    return 0;
}
