#include "run/watchdog.h"

#include <math.h>

#include "model/policy.h"
#include "util/clock.h"

static const double LOOK_SECONDS = 0.25, PAUSE_SECONDS = 1.5;

static void note_pause(Crew *crew, double seconds)
{
    Rank *rank = crew->comm->own->rank;
    rank->paused_seconds = fmax(rank->paused_seconds, 0) + seconds;
    crew->fabric.limit += seconds;
    if (crew->gpu)
        crew->gpu->watch.excused_until = now();
}

/* Under MPS a call also waits for other clients. */
static bool is_hung(const Crew *crew)
{
    Incident *seen = NEW(Incident);
    watch_describe(&crew->gpu->watch, seen);
    return seen->call && !seen->waiting_for && !seen->stopped &&
           !crew->comm->own->node->views.at[0]->mps &&
           seen->seconds >= policy_threshold(&crew->request->settings,
                                             seen->starting ? THRESHOLD_HUNG_START_SECONDS
                                                            : THRESHOLD_HUNG_CALL_SECONDS);
}

static void show_burn(Watchdog *watchdog)
{
    const Crew *crew = watchdog->crew;
    const Progress *progress = &crew->request->progress;
    if (!progress->burn || now() < watchdog->next_progress)
        return;
    Texts interims = watch_interims(&crew->gpu->watch);
    Node *node = NEW(Node);
    const char *error;
    EACH (text, interims)
        record_merge(Node_type(), node, text, &error);
    double seconds = 0, tflops = INFINITY, celsius = UNKNOWN, watts = UNKNOWN;
    EACH (gpu, node->gpus) {
        const Burn *burn = &gpu->deep.burn;
        seconds = fmax(seconds, burn->seconds);
        tflops = fmin(tflops, burn->tflops);
        celsius = fmax(celsius, (double)burn->highest_celsius);
        watts = fmax(watts, (double)burn->highest_watts);
    }
    if (!node->gpus.count)
        return;
    watchdog->next_progress = now() + progress->burn_every;
    long left = lround(fmax(crew->request->settings.burn_seconds - seconds, 0));
    progress->burn(format("burn on %s of %s: %ld:%02ld:%02ld left, at least %.4g TFLOP/s%s%s",
                          counted((long long)node->gpus.count, "GPU"),
                          printable(crew->comm->own->node->hostname), left / 3600, left / 60 % 60,
                          left % 60, tflops, celsius >= 0 ? format(", up to %.0f C", celsius) : "",
                          watts >= 0 ? format(", up to %.0f W", watts) : ""));
}

static void look_at_gpu_worker(Watchdog *watchdog)
{
    Crew *crew = watchdog->crew;
    Worker *worker = crew->gpu;
    memory_mark(); /* a burn may take days */
    if (watch_look(&worker->watch, worker->pid))
        note_pause(crew, LOOK_SECONDS);
    crew->agent.wants_time |= watch_start_seconds(&worker->watch) >
                              THRESHOLD_OF(&crew->request->settings, SLOW_START_SECONDS);
    bool hung = is_hung(crew);
    show_burn(watchdog);
    memory_rewind();
    if (hung)
        crew_lose(crew, worker);
}

void watchdog_mind(Watchdog *watchdog)
{
    Crew *crew = watchdog->crew;
    if (now() - watchdog->awake > PAUSE_SECONDS) {
        note_pause(crew, now() - watchdog->awake);
        crew->agent.wants_time = true;
    }
    if (now() >= watchdog->next_look) {
        watchdog->next_look = now() + LOOK_SECONDS;
        fabric_hand_mind(&crew->fabric);
        if (worker_is_busy(crew->gpu))
            look_at_gpu_worker(watchdog);
    }
    watchdog->awake = now();
}
