#include "gpu/nvml/source.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "gpu/nvml/probe.h"
#include "probe/sysroot.h"
#include "util/channel.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

/* A request and its answer are each a Node. */
typedef enum { COMPLETE, READ_USE, OBSERVE, WATCH, CHECK_MEMORY } Request;

/* A line to the child, which has a thread at the end of each, so that GPUs need not queue. */
typedef struct {
    Channel channel;
    pthread_mutex_t asking;
} Line;

static Line lines[8];
static size_t line_count;
static pid_t child;

static Node *node_in(const Frame *frame)
{
    Node *node = NEW(Node);
    const char *error;
    if (!record_merge(Node_type(), node, frame->body, &error)) {
        fprintf(stderr, "facts for or from NVML are garbled: %s\n", error);
        _exit(1);
    }
    return node;
}

static void *serve(void *argument)
{
    static void (*const observers[])(Gpu *) = {[READ_USE] = nvml_look_again,
                                               [OBSERVE] = nvml_observe,
                                               [WATCH] = nvml_watch,
                                               [CHECK_MEMORY] = nvml_check_memory};
    Channel *channel = argument;
    memory_mark();
    for (Frame frame; channel_receive(channel, &frame); memory_mark()) {
        Node *node = node_in(&frame);
        if (frame.kind == COMPLETE)
            nvml_complete(node->views.at[0], &node->gpus);
        else
            observers[frame.kind](node->gpus.at[0]);
        EACH (gpu, node->gpus)
            condition_record(gpu);
        channel_send_text(channel, frame.kind, record_to_text(Node_type(), node));
        /* A burn asks for days. */
        (frame.kind == COMPLETE ? memory_keep : memory_rewind)();
    }
    _exit(0);
}

static _Noreturn void give_up(void)
{
    perror("cannot start the process for NVML");
    _exit(1);
}

/* One for each GPU, unless the driver may need the descriptors. */
static size_t count_lines(void)
{
    struct rlimit files;
    size_t gpus = file_glob(system_path("/dev"), "nvidia[0-9]*").count;
    if (!gpus || getrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur < 1024)
        return 1;
    return gpus < COUNT_OF(lines) ? gpus : COUNT_OF(lines);
}

static void start(const Settings *settings)
{
    int ends[COUNT_OF(lines)][2];
    size_t count = line_count = count_lines();
    for (size_t i = 0; i < count; i++)
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends[i]) != 0)
            give_up();
    if ((child = process_fork()) < 0)
        give_up();
    for (size_t i = 0; i < count; i++) {
        lines[i] = (Line){{.fd = ends[i][child == 0]}, PTHREAD_MUTEX_INITIALIZER};
        close(ends[i][child != 0]);
    }
    if (child)
        return;
    nvml_read_ahead(settings);
    pthread_t thread;
    for (size_t i = 1; i < count; i++)
        if ((errno = pthread_create(&thread, NULL, serve, &lines[i].channel)))
            give_up();
    serve(&lines[0].channel);
}

static _Noreturn void mourn_child(void)
{
    /* Only the first thread to notice can learn its fate. */
    static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&first);
    int status = 0;
    process_reap(child, now() + 1, &status);
    fprintf(stderr, "its process for NVML %s\n", process_fate(status));
    _exit(1);
}

static Node *ask(Line *line, Request request, const Node *about)
{
    Frame answer;
    pthread_mutex_lock(&line->asking);
    channel_send_text(&line->channel, request, record_to_text(Node_type(), about));
    if (!channel_receive(&line->channel, &answer))
        mourn_child();
    pthread_mutex_unlock(&line->asking);
    return node_in(&answer);
}

static void complete(View *view, GpuList *gpus)
{
    Node *about = NEW(Node);
    APPEND(about->views, view);
    about->gpus = *gpus;
    const Node *answer = ask(&lines[0], COMPLETE, about);
    *view = *answer->views.at[0];
    *gpus = answer->gpus;
}

static void update(Request request, Gpu *gpu)
{
    if (!gpu->health.read || gpu->vendor == VENDOR_AMD)
        return;
    Node *about = NEW(Node);
    APPEND(about->gpus, gpu);
    *gpu = *ask(&lines[(size_t)gpu->index % line_count], request, about)->gpus.at[0];
}

static void observe(Gpu *gpu)
{
    update(OBSERVE, gpu);
}

static void read_use(Gpu *gpu)
{
    update(READ_USE, gpu);
}

static void watch(Gpu *gpu)
{
    update(WATCH, gpu);
}

static void check_memory(Gpu *gpu)
{
    update(CHECK_MEMORY, gpu);
}

const HealthSource nvml_source = {.start = start,
                                  .complete = complete,
                                  .identify = nvml_identify,
                                  .list_processes = nvml_list_processes,
                                  .observe = observe,
                                  .read_use = read_use,
                                  .watch = watch,
                                  .check_memory = check_memory};
