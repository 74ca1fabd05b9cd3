/* Which file in /dev is which GPU's, as the drivers tell. */
#pragma once

#include "model/facts.h"

/* Sets `files` and `card` of each GPU. KFD's files must be there already. */
void device_files_find(Layout *layout);
