/* What the loader could not bind: whether it matters, and which library is the wrong one. */
#pragma once

#include "model/facts.h"

/* Records the loader's complaints in `app`, and marks the libraries that hide a better copy. With
 * `hosted`, the file is a shared object whose program may bring any symbol. */
void symbols_record(App *app, Texts complaints, bool hosted);
/* The folders in which wheels keep libraries, below these folders of installed Python packages. */
Texts wheel_folders(Texts roots);
