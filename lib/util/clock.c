#include "util/clock.h"

#include <poll.h>
#include <time.h>

#include "util/text.h"

static double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double (*replacement)(void);

void clock_replace(double (*clock)(void))
{
    replacement = clock;
}

double now(void)
{
    return replacement ? replacement() : seconds_on(CLOCK_MONOTONIC);
}

double thread_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

bool poll_until(struct pollfd *watched, unsigned count, double deadline)
{
    double left = deadline - now();
    struct timespec wait = {0};
    if (left > 0) {
        wait.tv_sec = (time_t)left;
        wait.tv_nsec = (long)((left - (double)wait.tv_sec) * 1e9);
    }
    return ppoll(watched, count, &wait, NULL) > 0;
}

void pause_for(double seconds)
{
    poll_until(NULL, 0, now() + seconds);
}

double time_parse(const char *text)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = text ? strptime(text, "%Y-%m-%d", &parts) : NULL;
    if (rest && (*rest == 'T' || *rest == ' '))
        rest = strptime(rest + 1, "%T", &parts);
    double fraction = 0;
    if (rest && *rest == '.' && rest[1] >= '0' && rest[1] <= '9')
        fraction = strtod(rest, (char **)&rest);
    if (rest && *rest)
        rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return -1;
    double seconds = (double)(timegm(&parts) - zone.tm_gmtoff) + fraction;
    return seconds >= 0 && seconds < (LAST_DAY + 1.0) * DAY_SECONDS ? seconds : -1;
}

const char *time_text(double seconds)
{
    struct tm parts;
    char text[32];
    if (seconds < 0)
        return NULL;
    strftime(text, sizeof text, "%FT%TZ", gmtime_r(&(time_t){(time_t)seconds}, &parts));
    return text_copy(text);
}
