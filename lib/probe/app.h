/* Inspecting an application without running it. */
#pragma once

#include "model/facts.h"

/* Only enough to know its libraries. */
App *app_link(const char *name);
/* The loader that the application's file names, or else this program's; NULL if none was asked. */
const char *app_loader(const App *app);
/* Adds the rest: unresolved symbols, builds and device code. */
void app_inspect(App *app);
