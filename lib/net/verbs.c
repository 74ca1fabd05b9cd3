#include "net/verbs.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>

#include "util/file.h"

enum { ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ };
/* A try lasts 4.096 us x 2^16. Soft-RoCE takes 7 retries as endless. */
enum { TIMEOUT_EXPONENT = 16, RETRIES = 6 };
/* From versions of the header that are newer than some distributions'. */
enum { RELAXED_ORDERING = 1 << 20, GRH_REQUIRED = 1 };

/* clang-format off */
#define CALLS(C) \
    C(ibv_get_device_list) C(ibv_open_device) C(ibv_query_gid) C(ibv_alloc_pd) C(ibv_create_cq) \
    C(ibv_create_qp) C(ibv_modify_qp) C(ibv_destroy_qp) C(ibv_destroy_cq) C(ibv_wc_status_str)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(name) *name##_call; /* NOLINT(bugprone-macro-parentheses) */
    CALLS(DECLARE)
    /* The header has macros of these names, or in older versions nothing. */
    int (*query_port)(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attributes);
    struct ibv_mr *(*reg_mr)(struct ibv_pd *domain, void *memory, size_t bytes, int access);
    struct ibv_mr *(*reg_mr_at)(struct ibv_pd *domain, void *memory, size_t bytes, uint64_t address,
                                unsigned access);
    struct ibv_mr *(*reg_dma_buf)(struct ibv_pd *domain, uint64_t offset, size_t bytes,
                                  uint64_t address, int descriptor, int access);
    struct ibv_device **devices;
    const char *error;
} library;
#define CALL(name, ...) library.name##_call(__VA_ARGS__)

static void load(void)
{
    void *handle = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL);
    if (!handle) {
        library.error = text_copy(dlerror());
        return;
    }
#define FIND(member, symbol) library.member = (__typeof__(library.member))dlsym(handle, symbol);
#define FIND_CALL(name) \
    FIND(name##_call, #name) \
    library.error = library.name##_call ? library.error : "libibverbs has no " #name;
    CALLS(FIND_CALL)
    FIND(query_port, "ibv_query_port")
    FIND(reg_mr, "ibv_reg_mr")
    FIND(reg_mr_at, "ibv_reg_mr_iova2")
    FIND(reg_dma_buf, "ibv_reg_dmabuf_mr")
    library.devices = library.error ? NULL : CALL(ibv_get_device_list, NULL);
}

static bool failed(const char **error, const char *call, int code)
{
    fail(error, "%s: %s", call, strerror(code));
    errno = code;
    return false;
}

static long nccl_number(const char *variable)
{
    return strtol(either(getenv(variable), "-1"), NULL, 0);
}

enum { BEST_MERIT = 8 };

/* As NCCL chooses: RoCE v2, and of that an IPv4 address before one that is not link-local. */
static int gid_merit(const Verbs *verbs, int index)
{
    static const uint8_t mapped[12] = {[10] = 0xff, 0xff};
    union ibv_gid gid;
    const char *type = file_text(format("%s/ports/%d/gid_attrs/types/%d",
                                        verbs->context->device->ibdev_path, verbs->number, index));
    if (!type || CALL(ibv_query_gid, verbs->context, verbs->number, index, &gid) != 0)
        return 0;
    return 1 + 4 * contains(type, "v2") + 2 * !memcmp(gid.raw, mapped, sizeof mapped) +
           (gid.raw[0] != 0xfe);
}

static uint8_t choose_gid(const Verbs *verbs)
{
    long named = nccl_number("NCCL_IB_GID_INDEX");
    if (verbs->attributes.link_layer != IBV_LINK_LAYER_ETHERNET)
        return 0;
    if (named >= 0 && gid_merit(verbs, (int)named))
        return (uint8_t)named;
    int best = 0, highest = 0;
    for (int index = 0;
         index < verbs->attributes.gid_tbl_len && index <= UINT8_MAX && highest < BEST_MERIT;
         index++) {
        int merit = gid_merit(verbs, index);
        best = merit > highest ? index : best;
        highest = merit > highest ? merit : highest;
    }
    return (uint8_t)best;
}

static bool open_port(Verbs *verbs, const char *name, const char **error)
{
    size_t length = strcspn(name, ":");
    struct ibv_device *device = NULL;
    for (struct ibv_device **each = library.devices; each && *each; each++)
        device = same((*each)->name, text_slice(name, length)) ? *each : device;
    if (!device)
        return fail(
            error, "%s",
            either(library.error,
                   "libibverbs does not list it: its device file or its provider is missing"));
    if (device->transport_type != IBV_TRANSPORT_IB)
        return fail(error, "it offers no reliable connection without a connection manager");
    verbs->number = (uint8_t)parse_count(name + length + !!name[length]);
    verbs->context = CALL(ibv_open_device, device);
    if (!verbs->context)
        return failed(error, "ibv_open_device", errno);
    int code = library.query_port(verbs->context, verbs->number, &verbs->attributes);
    if (code)
        return failed(error, "ibv_query_port", code);
    verbs->gid_index = choose_gid(verbs);
    verbs->own.lid = verbs->attributes.lid;
    verbs->own.mtu = verbs->attributes.active_mtu;
    if (CALL(ibv_query_gid, verbs->context, verbs->number, verbs->gid_index, &verbs->own.gid) != 0)
        return failed(error, "ibv_query_gid", errno);
    verbs->domain = CALL(ibv_alloc_pd, verbs->context);
    return verbs->domain || failed(error, "ibv_alloc_pd", errno);
}

Verbs *verbs_open(const char *name, const char **error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    Verbs *verbs = allocate(sizeof *verbs);
    return open_port(verbs, name, error) ? verbs : NULL;
}

bool verbs_register(Verbs *verbs, void *memory, size_t bytes, int dma_buf, const char **error)
{
    /* Without relaxed ordering, which NCCL asks for too, some CPUs take writes at half the rate. */
    uint64_t address = (uintptr_t)memory;
    if (dma_buf >= 0 && library.reg_dma_buf)
        verbs->region = library.reg_dma_buf(verbs->domain, 0, bytes, address, dma_buf,
                                            ACCESS | RELAXED_ORDERING);
    else if (library.reg_mr_at)
        verbs->region =
            library.reg_mr_at(verbs->domain, memory, bytes, address, ACCESS | RELAXED_ORDERING);
    else
        verbs->region = library.reg_mr(verbs->domain, memory, bytes, ACCESS);
    if (!verbs->region)
        return failed(error, "ibv_reg_mr", errno);
    verbs->own.memory = address;
    verbs->own.key = verbs->region->rkey;
    return true;
}

static bool modify(const Verbs *verbs, struct ibv_qp_attr attributes, int mask, const char **error)
{
    int code = CALL(ibv_modify_qp, verbs->queue, &attributes, IBV_QP_STATE | mask);
    return !code || failed(error, "ibv_modify_qp", code);
}

bool verbs_new_queue(Verbs *verbs, const char **error)
{
    if (verbs->queue)
        CALL(ibv_destroy_qp, verbs->queue);
    if (verbs->completions)
        CALL(ibv_destroy_cq, verbs->completions);
    verbs->queue = NULL;
    verbs->completions = CALL(ibv_create_cq, verbs->context, QUEUE_DEPTH, NULL, NULL, 0);
    if (!verbs->completions)
        return failed(error, "ibv_create_cq", errno);
    struct ibv_qp_init_attr wanted = {
        .send_cq = verbs->completions,
        .recv_cq = verbs->completions,
        .cap = {.max_send_wr = QUEUE_DEPTH, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = IBV_QPT_RC,
        .sq_sig_all = 1};
    verbs->queue = CALL(ibv_create_qp, verbs->domain, &wanted);
    if (!verbs->queue)
        return failed(error, "ibv_create_qp", errno);
    verbs->own.queue = verbs->queue->qp_num;
    return modify(verbs,
                  (struct ibv_qp_attr){.qp_state = IBV_QPS_INIT,
                                       .port_num = verbs->number,
                                       .qp_access_flags = ACCESS},
                  IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, error);
}

/* With the job's service level and traffic class, which may be the only lossless ones. */
static struct ibv_ah_attr path_to(const Verbs *verbs, const Address *other)
{
    long level = nccl_number("NCCL_IB_SL"), traffic_class = nccl_number("NCCL_IB_TC");
    return (struct ibv_ah_attr){
        .grh = {.dgid = other->gid,
                .sgid_index = verbs->gid_index,
                .hop_limit = UINT8_MAX,
                .traffic_class = traffic_class > 0 ? (uint8_t)traffic_class : 0},
        .dlid = (uint16_t)other->lid,
        .sl = level > 0 ? (uint8_t)level : 0,
        .is_global = verbs->attributes.link_layer == IBV_LINK_LAYER_ETHERNET ||
                     verbs->attributes.flags & GRH_REQUIRED ||
                     other->gid.global.subnet_prefix != verbs->own.gid.global.subnet_prefix,
        .port_num = verbs->number};
}

bool verbs_connect(Verbs *verbs, const Address *other, const char **error)
{
    struct ibv_qp_attr receiving = {.qp_state = IBV_QPS_RTR,
                                    .path_mtu =
                                        other->mtu < verbs->own.mtu ? other->mtu : verbs->own.mtu,
                                    .dest_qp_num = other->queue,
                                    .max_dest_rd_atomic = 1,
                                    .min_rnr_timer = 12,
                                    .ah_attr = path_to(verbs, other)},
                       sending = {.qp_state = IBV_QPS_RTS,
                                  .timeout = TIMEOUT_EXPONENT,
                                  .retry_cnt = RETRIES,
                                  .max_rd_atomic = 1};
    return modify(verbs, receiving,
                  IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                      IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                  error) &&
           modify(verbs, sending,
                  IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                      IBV_QP_MAX_QP_RD_ATOMIC,
                  error);
}

const char *verbs_status_text(enum ibv_wc_status status)
{
    return CALL(ibv_wc_status_str, status);
}
