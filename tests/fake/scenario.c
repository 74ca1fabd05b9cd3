#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"

static char host[256];
static const char *folder;
static Texts node;
static LIST(Texts) gpus;

static void load(void)
{
    gethostname(host, sizeof host - 1);
    const char *nodes = either(getenv("FAKE_NODES"), "/nonexistent");
    folder = format("%s/%s", nodes, file_exists(format("%s/%s", nodes, host)) ? host : "any");
    node = words(file_text(format("%s/node", folder)), " \n");
    Texts lines = words(file_text(format("%s/gpus", folder)), "\n");
    EACH (line, lines) {
        Texts *settings = allocate(sizeof *settings);
        *settings = words(line, " ");
        APPEND(gpus, settings);
    }
}

const char *scenario_path(const char *file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return *file ? format("%s/%s", folder, file) : folder;
}

int scenario_gpu_count(void)
{
    scenario_path("");
    return (int)gpus.count;
}

const char *scenario_text(int gpu, const char *key, const char *otherwise)
{
    scenario_path("");
    EACH (setting, *(gpu == NODE ? &node : gpus.at[gpu]))
        otherwise = either(texts_lookup((Texts){&setting, 1}, key), otherwise);
    return otherwise;
}

double scenario_number(int gpu, const char *key, double otherwise)
{
    const char *text = scenario_text(gpu, key, NULL);
    return text ? strtod(text, NULL) : otherwise;
}

void scenario_uuid(int gpu, bool slice, unsigned char *bytes)
{
    uint64_t halves[] = {text_hash(format("%d %d %s", gpu, slice, host)), text_hash(host)};
    memcpy(bytes, halves, sizeof halves);
}

unsigned scenario_bus(int gpu)
{
    return (unsigned)scenario_number(gpu, "bus", (gpu + 1) * 16);
}

int scenario_fault(int gpu, const char *call)
{
    const char *word = scenario_text(gpu, call, NULL);
    if (!word)
        return 0;
    static atomic_int made[64 + 1];
    Texts parts = split(word, "@");
    if (parts.count > 1 && made[gpu + 1]++ < parse_count(parts.at[1]))
        return 0;
    const char *fault = parts.at[0];
    scenario_log("fault %s", call);
    if (same(fault, "crash")) {
        fprintf(stderr, "fake driver: crashing in %s\n", call);
        sigset_t fatal;
        sigemptyset(&fatal);
        pthread_sigmask(SIG_SETMASK, &fatal, NULL);
        signal(SIGSEGV, SIG_DFL);
        raise(SIGSEGV);
    }
    while (same(fault, "hang"))
        pause();
    if (starts_with(fault, "open:"))
        close(open(fault + strlen("open:"), O_RDONLY | O_CLOEXEC));
    if (matches(fault, "+([0-9.])s")) {
        static pthread_mutex_t driver = PTHREAD_MUTEX_INITIALIZER;
        pthread_mutex_lock(&driver);
        pause_for(strtod(fault, NULL));
        pthread_mutex_unlock(&driver);
    }
    return parse_count(fault) > 0 ? (int)parse_count(fault) : 0;
}

void scenario_add_user(int gpu)
{
    close(open(scenario_path(format("user.%s.%d.%d", host, gpu, getpid())),
               O_CREAT | O_WRONLY | O_CLOEXEC, 0666));
}

Texts scenario_users(int gpu)
{
    const char *node_folder = scenario_path("");
    Texts files = file_glob(node_folder, format("user.%s.%d.*", host, gpu)), pids = {0};
    EACH (file, files) {
        const char *pid = strrchr(file, '.') + 1;
        if (matches(file_text(format("/proc/%s/stat", pid)), "*) [!ZX] *"))
            APPEND(pids, pid);
        else
            unlink(file);
    }
    return pids;
}

void scenario_log(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *line = vformat(pattern, arguments);
    va_end(arguments);
    FILE *log = fopen(scenario_path("log"), "ae");
    if (log) {
        fprintf(log, "%s\n", line);
        fclose(log);
    }
}

bool scenario_may_open(int gpu)
{
    return !getenv("CUDA_FAKE_CGROUP") || parse_count(getenv("CUDA_FAKE_CGROUP")) == gpu;
}
