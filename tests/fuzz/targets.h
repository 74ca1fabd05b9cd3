/* Every parser that the project wrote, behind one signature. */
#pragma once

#include "model/facts.h"

#include <stdbool.h>
#include <stddef.h>

/* False if there is no such target. */
bool fuzz_target(const char *name, const char *bytes, size_t length);
/* Judges it, and prints it in every format. */
void fuzz_judge(Snapshot *snapshot);
/* history.c */
void fuzz_history(const char *text, size_t length);
void fuzz_record(const char *text, size_t length);
/* store.c */
void fuzz_store(const char *text, size_t length);
