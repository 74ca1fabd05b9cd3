/* Checks take turns on a GPU. A turn is a lock on one byte of /dev/null, which every user may take,
 * which no file outlives, and which the kernel gives back whatever ends its holder. */
#pragma once

#include <stdbool.h>

/* False if another check has the turn on the GPU with this id. Does not wait. */
bool turn_take(const char *gpu);
/* Waits until no check is measuring it, and keeps any from starting until this process ends. The
 * ranks of a collective may all have it at once. */
bool turn_share(const char *gpu);
/* The same for each turn that this process has taken. */
void turn_share_all(void);
void turn_give_back_all(void);
/* Whether another process has it. */
bool turn_is_taken(const char *gpu);
