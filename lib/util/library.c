#include "util/library.h"

#include <link.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

const char *library_path(void *handle)
{
    struct link_map *map = NULL;
    return dlinfo(handle, RTLD_DI_LINKMAP, (void *)&map) == 0 ? map->l_name : NULL;
}

static int advise_segments(struct dl_phdr_info *object, size_t size, void *path)
{
    (void)size;
    if (!same(object->dlpi_name, path))
        return 0;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t base = object->dlpi_addr + segment->p_vaddr, start = base + segment->p_filesz,
                  end = base + segment->p_memsz;
        start += -start % (uintptr_t)getpagesize();
        if (segment->p_type == PT_LOAD && start < end)
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives numbers */
            madvise((void *)start, end - start, MADV_HUGEPAGE);
    }
    return 1;
}

void library_use_huge_pages(void *handle)
{
    dl_iterate_phdr(advise_segments, (void *)library_path(handle));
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
