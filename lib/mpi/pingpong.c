/* Latency and bandwidth between two ranks, with every byte verified. */
#include <math.h>
#include <sched.h>

#include "mpi/session.h"
#include "mpi/traffic.h"
#include "util/clock.h"
#include "util/pattern.h"

/* RDMA peaks with large messages, and TCP with those that stay in the CPU's cache. */
enum { SMALL_MESSAGE = 128 << 10, LARGE_MESSAGE = 2 << 20 };
enum {
    LEAST_BYTES = 2 * SMALL_MESSAGE,
    MOST_BYTES = 8 << 20,
    WINDOW = MOST_BYTES / SMALL_MESSAGE,
    PINGS = 20,
    SAMPLES = 4,
    MOST_SAMPLES = 12,
};
static const uint64_t message_sizes[SAMPLES] = {SMALL_MESSAGE, LARGE_MESSAGE, 2 * SMALL_MESSAGE,
                                                SMALL_MESSAGE};
/* A sample aims for this long, so that a slow link costs no more time than a fast one. */
static const double SAMPLE_SECONDS = 0.008, DISTURBED_SAMPLE_SECONDS = 0.03;
/* A sample is disturbed if its two ends were kept off their CPUs for this share of it. */
static const double DISTURBED_SHARE = 0.25;
static const double UNTIMED = -1, PING_SPIN_SECONDS = 3e-4;

typedef struct {
    uint64_t bytes, message_bytes;
    double spin_seconds;
} Sample;

/* What a rank keeps from one partner to the next. */
typedef struct {
    char *out, *in;
    double bytes_sent;
    Traffic traffic_before;
} Buffers;

typedef struct {
    int partner;
    double deadline;
    bool late; /* from then on nothing more is tried */
    Buffers *buffers;
    MpiReading result;
    /* Here, because the requests of an exchange that is late are left as they are. */
    MPI_Request requests[WINDOW + 1];
    int pending;
    Sample sample;
    uint64_t token;
    double partner_absence;
} Exchange;

static void post(Exchange *exchange, bool sending, void *data, size_t bytes)
{
    if (exchange->late)
        return;
    MPI_Request *request = &exchange->requests[exchange->pending++];
    int result = sending ? MPI_Isend(data, (int)bytes, MPI_BYTE, exchange->partner, TAG_NETWORK,
                                     MPI_COMM_WORLD, request)
                         : MPI_Irecv(data, (int)bytes, MPI_BYTE, exchange->partner, TAG_NETWORK,
                                     MPI_COMM_WORLD, request);
    exchange->late = result != MPI_SUCCESS;
}

/* Yielding hands a shared core to a busy neighbour for a whole time slice; spinning keeps it from a
 * partner on the same core. Where cores are shared, samples do each in turn. */
static void await(Exchange *exchange, double spin_seconds)
{
    double start = now();
    for (int finished = 0; finished < exchange->pending && !exchange->late;) {
        int done = 0;
        exchange->late =
            MPI_Test(&exchange->requests[finished], &done, MPI_STATUS_IGNORE) != MPI_SUCCESS ||
            (!done && now() > exchange->deadline);
        if (done)
            finished++;
        else if (spin_seconds < 0)
            session_relax(start);
        else if (now() - start >= spin_seconds)
            sched_yield();
    }
    exchange->pending = 0;
}

static void move(Exchange *exchange, bool sending, void *data, size_t bytes, double spin_seconds)
{
    post(exchange, sending, data, bytes);
    await(exchange, spin_seconds);
}

/* On a busy node each part is cut short at its share of the time left, so that all of them end. */
static double end_of_share(const Exchange *exchange, double share)
{
    return now() + share * (exchange->deadline - now());
}

static void ping(Exchange *exchange, bool leading)
{
    MpiReading *result = &exchange->result;
    double enough = end_of_share(exchange, 0.2);
    for (uint64_t i = 1; i <= PINGS && !exchange->late; i++) {
        i = leading && now() > enough ? PINGS : i;
        double start = now(), spin_seconds = i > PINGS / 2 ? PING_SPIN_SECONDS : 0;
        exchange->token = leading ? i : 0;
        move(exchange, leading, &exchange->token, sizeof exchange->token, spin_seconds);
        i = exchange->token == PINGS ? PINGS : i;
        exchange->token = leading ? 0 : exchange->token;
        move(exchange, !leading, &exchange->token, sizeof exchange->token, spin_seconds);
        double half_trip = (now() - start) / 2 * 1e6;
        result->wrong_words += !exchange->late && exchange->token != i;
        if (leading && !exchange->late &&
            (result->latency_us < 0 || half_trip < result->latency_us))
            result->latency_us = half_trip;
    }
    move(exchange, leading, &result->latency_us, sizeof result->latency_us, UNTIMED);
}

/* Every message of a sample is the start of the sender's pattern. */
static size_t message_at(const Sample *sample, size_t offset)
{
    return sample->bytes - offset < sample->message_bytes ? sample->bytes - offset
                                                          : sample->message_bytes;
}

/* Grows while this thread is kept off its CPU. */
static double absence(void)
{
    return now() - thread_seconds();
}

/* The receiver says when it is ready, and when it has all. Returns bytes a second. */
static double send_sample(Exchange *exchange, bool *disturbed)
{
    const Sample *sample = &exchange->sample;
    move(exchange, true, &exchange->sample, sizeof *sample, UNTIMED);
    move(exchange, false, &exchange->token, sizeof exchange->token, sample->spin_seconds);
    double absent = absence(), start = now();
    for (size_t at = 0; at < sample->bytes; at += sample->message_bytes)
        post(exchange, true, exchange->buffers->out, message_at(sample, at));
    await(exchange, sample->spin_seconds);
    move(exchange, false, &exchange->partner_absence, sizeof(double), sample->spin_seconds);
    double seconds = now() - start;
    *disturbed = absence() - absent + exchange->partner_absence > DISTURBED_SHARE * seconds;
    exchange->buffers->bytes_sent += (double)sample->bytes;
    return (double)sample->bytes / seconds;
}

static void send_samples(Exchange *exchange)
{
    MpiReading *result = &exchange->result;
    uint64_t bytes = LEAST_BYTES;
    bool disturbed = false, yielding = false, hurried = false;
    double enough = end_of_share(exchange, 0.25);
    for (int taken = 0, counted = 0; !exchange->late && !hurried && taken < MOST_SAMPLES &&
                                     (counted < SAMPLES || result->disturbed);
         taken++) {
        yielding = disturbed && !yielding;
        exchange->sample = (Sample){.bytes = bytes,
                                    .message_bytes = message_sizes[counted % SAMPLES],
                                    .spin_seconds = yielding ? 0 : INFINITY};
        double rate = send_sample(exchange, &disturbed);
        hurried = now() > enough;
        double fitting = rate * (disturbed ? DISTURBED_SAMPLE_SECONDS : SAMPLE_SECONDS);
        uint64_t next = (uint64_t)fmin(fitting, MOST_BYTES) / LEAST_BYTES * LEAST_BYTES;
        /* A short sample can ride on a burst allowance, so only those of the final size count. */
        if (next >= 2 * bytes && !hurried && taken < MOST_SAMPLES - SAMPLES) {
            bytes = next;
            counted = 0;
            result->gbps = -1;
        } else if (counted++, rate * 1e-9 > result->gbps) {
            result->gbps = rate * 1e-9;
            result->disturbed = disturbed;
        }
    }
    result->disturbed |= hurried;
    if (exchange->late) {
        result->gbps = -1;
        return;
    }
    exchange->sample = (Sample){0};
    move(exchange, true, &exchange->sample, sizeof exchange->sample, UNTIMED);
}

static void receive_samples(Exchange *exchange)
{
    const Sample *sample = &exchange->sample;
    char *in = exchange->buffers->in;
    for (;;) {
        move(exchange, false, &exchange->sample, sizeof *sample, UNTIMED);
        if (exchange->late || !sample->bytes || sample->bytes > MOST_BYTES ||
            sample->message_bytes < SMALL_MESSAGE)
            return;
        memset(in, 0, sample->bytes);
        for (size_t at = 0; at < sample->bytes; at += sample->message_bytes)
            post(exchange, false, in + at, message_at(sample, at));
        double absent = absence();
        move(exchange, true, &exchange->token, sizeof exchange->token, sample->spin_seconds);
        exchange->partner_absence = absence() - absent;
        move(exchange, true, &exchange->partner_absence, sizeof(double), sample->spin_seconds);
        for (size_t at = 0; at < sample->bytes && !exchange->late; at += sample->message_bytes)
            exchange->result.wrong_words +=
                (int64_t)pattern_verify(in + at, message_at(sample, at),
                                        (Pattern){.seed = (unsigned)exchange->partner})
                    .words;
    }
}

void pingpong_run(const Session *session, int peer, double deadline, MpiReading *reading)
{
    static Buffers buffers;
    if (!buffers.out) {
        buffers.traffic_before = traffic_read("/sys/class");
        buffers.out = allocate_pages(LARGE_MESSAGE);
        pattern_fill(buffers.out, LARGE_MESSAGE, (Pattern){.seed = (unsigned)session->rank});
    }
    buffers.in = buffers.in ? buffers.in : allocate_pages(MOST_BYTES);
    double sent_before = buffers.bytes_sent;
    Exchange *exchange = allocate(sizeof *exchange);
    *exchange =
        (Exchange){.partner = peer, .deadline = deadline, .buffers = &buffers, .result = *reading};
    /* Nothing is timed until both are there. */
    post(exchange, false, NULL, 0);
    move(exchange, true, NULL, 0, UNTIMED);
    bool leading = session->rank < peer;
    ping(exchange, leading);
    for (int turn = 0; turn < 2; turn++)
        (leading == !turn ? send_samples : receive_samples)(exchange);
    if (exchange->late)
        buffers.in = NULL; /* a receive may still be writing to it */
    *reading = exchange->result;
    reading->outcome = reading->wrong_words ? READING_WRONG : READING_OK;
    reading->outcome = exchange->late ? READING_LATE : reading->outcome;
    reading->bytes = buffers.bytes_sent - sent_before;
    snprintf(reading->idle_nics, sizeof reading->idle_nics, "%s",
             join(traffic_idle(buffers.traffic_before, buffers.bytes_sent), "\n"));
}
