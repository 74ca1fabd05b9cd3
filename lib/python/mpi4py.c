/* mpi4py's wheels hold an extension for each ABI, and choose by the first MPI library found. */
#include "probe/elf_file.h"
#include "python/frameworks.h"
#include "util/file.h"

static Texts places_to_search(const Interpreter *interpreter)
{
    if (getenv("MPI4PY_LIBMPI"))
        return split(getenv("MPI4PY_LIBMPI"), ":");
    Texts places = {0};
    EACH (prefix, interpreter->prefixes)
        if (!same(prefix, "/usr"))
            APPEND(places, format("%s/lib", prefix));
    APPEND(places, ""); /* the loader's own search */
    return places;
}

static const char *find_mpi(const Natives *natives, const Interpreter *interpreter)
{
    Texts places = places_to_search(interpreter),
          names = words("libmpi.so libmpi.so.12 libmpi.so.40", " ");
    EACH (place, places) {
        if (*place && !file_exists(format("%s/.", place))) {
            const char *path = strchr(place, '/') ? place : natives_on_path(natives, place);
            if (path && file_exists(path))
                return path;
            continue;
        }
        EACH (name, names) {
            const char *path =
                *place ? format("%s/%s", place, name) : natives_on_path(natives, name);
            if (path && file_exists(path))
                return path;
        }
    }
    return NULL;
}

/* Loads the MPI library, unless the ABI is stated, and returns the name of its ABI. */
static const char *choose_abi(Natives *natives, const Interpreter *interpreter, Loading loading)
{
    const char *stated = getenv("MPI4PY_MPIABI");
    if (stated && *stated)
        return strcasestr(stated, "open") ? "openmpi" : "mpich";
    const char *path = find_mpi(natives, interpreter), *error;
    ElfFile file;
    if (!path || !elf_file_read(path, false, &file, &error))
        return "mpich"; /* whose library is then found missing */
    natives_load(natives, either(file.soname, base_name(path)), path, loading);
    return elf_file_defines(path, words("ompi_mpi_comm_self", " ")) ? "openmpi" : "mpich";
}

void mpi4py_load(Natives *natives, Finder *finder, const char *folder, bool sure)
{
    static const Preloading none = {.known = true};
    Loading loading = {"mpi4py", sure, &none};
    Texts folders = {&folder, 1};
    Location location;
    framework_record(natives->app, "mpi4py", folder, sure);
    if ((finder_locate(finder, folders, "MPI", &location) && location.native) ||
        finder_locate(finder, folders,
                      format("MPI.%s", choose_abi(natives, finder->interpreter, loading)),
                      &location))
        natives_load(natives, "mpi4py.MPI", location.file, loading);
    else
        texts_add_once(&natives->app->unchecked,
                       format("mpi4py in %s has no extension for this Python and MPI", folder));
}
