#pragma once

#include <stdbool.h>

/* Seconds on the monotonic clock; deadlines are given on it. */
double now(void);
/* Makes `now` answer from this function, as a simulation does. NULL restores the real clock. */
void clock_replace(double (*clock)(void));
/* Seconds that the calling thread has spent on a CPU. */
double thread_seconds(void);
void pause_for(double seconds);

/* Dates run from 1970 to day LAST_DAY, in 2149. */
enum { DAY_SECONDS = 86400, LAST_DAY = 65535 };
/* Seconds since 1970 of an ISO 8601 date or time, which is in UTC unless it says otherwise; -1 of
 * anything else, and of NULL. */
double time_parse(const char *text);
/* "2027-01-31T12:00:00Z"; NULL of a negative time. */
const char *time_text(double seconds);

struct pollfd;
/* poll(2) until the deadline. False if nothing became ready. */
bool poll_until(struct pollfd *watched, unsigned count, double deadline);
