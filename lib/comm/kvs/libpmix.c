#include "comm/kvs/libpmix.h"

#include "comm/kvs/kvs.h"
#include "config.h"
#include "util/file.h"
#include "util/library.h"

/* Of PMIx 2 to 6. */
static const char SONAME[] = "libpmix.so.2";

Libpmix libpmix;

static const char *find(const char *launcher)
{
    Texts folders = library_folders(launcher);
    if (*PMIX_LIBRARY_DIR)
        APPEND(folders, PMIX_LIBRARY_DIR);
    EACH (folder, folders)
        if (file_exists(format("%s/%s", folder, SONAME)))
            return format("%s/%s", folder, SONAME);
    return SONAME;
}

void libpmix_load(const char *launcher)
{
    /* Global, because its plug-ins take their symbols from it. */
    void *handle = dlopen(find(launcher), RTLD_LAZY | RTLD_GLOBAL);
    if (!handle)
        kvs_fail("%s", dlerror());
#define FIND_CALL(name) \
    libpmix.name = (__typeof__(libpmix.name))dlsym(handle, #name); \
    if (!libpmix.name) \
        kvs_fail("%s has no " #name, library_path(handle));
    LIBPMIX_CALLS(FIND_CALL)
}
