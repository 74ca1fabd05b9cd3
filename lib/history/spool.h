/* Puts visits in order of time. They wait in a file without a name, in $TMPDIR, and memory holds
 * only the index of one day. */
#pragma once

#include "history/visit.h"

typedef struct Spool Spool;
typedef void VisitTaker(void *context, const Visit *visit);

Spool *spool_open(const char **error);
bool spool_add(Spool *spool, const Visit *visit, const char **error);
/* A visit that was added twice, as by a node's report and a merged one, is given once. */
bool spool_replay(Spool *spool, VisitTaker *take, void *context, const char **error);
void spool_close(Spool *spool);
