/* The matrix product, through cuBLAS. It is loaded at run time, and its header is not needed. */
#include <dlfcn.h>
#include <library_types.h>
#include <pthread.h>

#include "config.h"
#include "gpu/cuda/context.h"

/* From cublas_api.h; they have had these values since CUDA 11. */
enum {
    NO_TRANSPOSE = 0,
    DEFAULT_ALGORITHM = -1,
    COMPUTE_32F = 68,
    COMPUTE_64F = 70,
    ALLOC_FAILED = 3,
    ARCH_MISMATCH = 8
};

static struct {
    int (*create)(void **handle);
    int (*gemm)(void *handle, int transpose_a, int transpose_b, int m, int n, int k,
                const void *alpha, const void *a, cudaDataType a_type, int a_stride, const void *b,
                cudaDataType b_type, int b_stride, const void *beta, void *c, cudaDataType c_type,
                int c_stride, int compute_type, int algorithm);
} blas;

static void *open_version(int major)
{
    static const char *const folders[] = {CUDA_LIBRARY_DIR, "/usr/local/cuda/lib64"};
    const char *name = format("libcublas.so.%d", major);
    void *library = dlopen(name, RTLD_LAZY);
    for (size_t i = 0; !library && i < COUNT_OF(folders); i++)
        library = *folders[i] ? dlopen(format("%s/%s", folders[i], name), RTLD_LAZY) : NULL;
    return library;
}

/* A cuBLAS needs a driver of its own major version, and from 13 on has no code for a V100. */
static int newest_version(const Context *context)
{
    int driver = 0;
    if (strtod(context->gpu->compute_capability, NULL) >= 7.5)
        CUDA_TRY(context, cudaDriverGetVersion, &driver);
    return driver / 1000;
}

/* That of the build's own CUDA, else a newer one, else an older one. */
static void load(const Context *context)
{
    enum { OWN = CUDART_VERSION / 1000 };
    void *library = open_version(OWN);
    for (int major = library ? 0 : newest_version(context); !library && major > OWN; major--)
        library = open_version(major);
    for (int major = OWN - 1; !library && major >= 11; major--)
        library = open_version(major);
    if (!library)
        return;
    blas.create = (__typeof__(blas.create))dlsym(library, "cublasCreate_v2");
    blas.gemm = (__typeof__(blas.gemm))dlsym(library, "cublasGemmEx");
}

static bool blas_succeeded(Context *context, const char *call, int status)
{
    if (status) {
        context->gpu->error = format("%s: status %d", call, status);
        context->gpu->error_cause = status == ALLOC_FAILED    ? CAUSE_MEMORY
                                    : status == ARCH_MISMATCH ? CAUSE_BUILD
                                                              : CAUSE_OTHER;
    }
    return !status;
}

const char *device_prepare_gemm(Context *context, Precision precision)
{
    static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
    static bool tried;
    pthread_mutex_lock(&loading);
    if (!tried)
        load(context);
    tried = true;
    pthread_mutex_unlock(&loading);
    if (!blas.create || !blas.gemm)
        return "libcublas was not found";
    if (!context->blas && cuda_enter(context))
        blas_succeeded(
            context, "cublasCreate",
            WATCHED("cublasCreate", context->gpu->id, CALL_STARTING, blas.create(&context->blas)));
    if (context->gpu->error)
        return "";
    return precision == PRECISION_BF16 && strtod(context->gpu->compute_capability, NULL) < 8 ? ""
                                                                                             : NULL;
}

bool cuda_multiply(Context *context, const Step *step)
{
    static const float singles[] = {1, 0};
    static const double doubles[] = {1, 0};
    const Matrix *matrix = &step->matrix;
    bool wide = matrix->precision == PRECISION_FP64;
    cudaDataType result = wide ? CUDA_R_64F : CUDA_R_32F,
                 input = matrix->precision == PRECISION_BF16 ? CUDA_R_16BF : result;
    char *base = (char *)step->buffer;
    int size = (int)matrix->columns;
    /* cuBLAS is column-major, so it is given the operands the other way round. */
    CallSlot *slot = call_begin("cublasGemmEx", context->gpu->id, CALL_ORDINARY);
    int status = blas.gemm(context->blas, NO_TRANSPOSE, NO_TRANSPOSE, size, (int)matrix->rows, size,
                           wide ? (const void *)doubles : singles, base + step->second, input, size,
                           base + step->source, input, size,
                           wide ? (const void *)&doubles[1] : &singles[1], base + step->offset,
                           result, size, wide ? COMPUTE_64F : COMPUTE_32F, DEFAULT_ALGORITHM);
    call_end(slot);
    return blas_succeeded(context, "cublasGemmEx", status);
}
