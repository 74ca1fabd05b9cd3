#include "util/library.h"

#include <link.h>
#include <stddef.h>

const char *library_path(void *handle)
{
    struct link_map *map = NULL;
    return dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : NULL;
}

Texts library_folders(const char *program)
{
    Texts folders = words(getenv("LD_LIBRARY_PATH"), ":");
    if (program) {
        APPEND(folders, format("%s/lib", dir_name(dir_name(program))));
        APPEND(folders, format("%s/lib64", dir_name(dir_name(program))));
    }
    return folders;
}
