/* The tables of launchers.h and vendors.h. */
#include "model/enums.h"

#define LAUNCHER_ROW(constant, name, refine, ...) [constant] = {__VA_ARGS__},
/* Without a launcher, Open MPI takes longer to start than the whole check, and proves nothing. */
const LauncherKind launcher_kinds[] = {{.title = "no launcher", .families = "mpich"},
                                       LAUNCHER_VALUES(LAUNCHER_ROW)};

#define VENDOR_ROW(constant, name, ...) [constant] = {__VA_ARGS__},
const VendorKind vendor_kinds[] = {{.title = "unknown", .outer_variable = "GPU_DEVICE_ORDINAL"},
                                   VENDOR_VALUES(VENDOR_ROW)};
