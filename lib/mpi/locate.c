#include "mpi/locate.h"

#include "config.h"
#include "model/mpi.h"
#include "mpi/cray.h"
#include "util/file.h"
#include "util/library.h"

/* MPICH's buffer; Open MPI's is smaller. */
enum { VERSION_BYTES = 8192 };

typedef struct {
    const char *family, *files, *sonames, *built_with, *launchers;
} Family;

static const Family families[] = {
    /* Cray's for its own compiler and GNU's lead, since the rest need optional run-time libraries.
     * MVAPICH 4's is libmpi.so.0, which only the link libmpich.so tells from other families'. */
    {"mpich", "{libmpich.so.12,libmpi.so.12,libmpi_{cray,gnu,}*.so.12,libmpich.so}",
     "libmpich.so.12 libmpi.so.12", MPICH_LIBRARY, "bin/{mpiexec.mpich,mpiexec.hydra}"},
    {"openmpi", "libmpi.so.40", "libmpi.so.40", OPENMPI_LIBRARY, "bin/{mpiexec.openmpi,mpiexec}"},
};

/* "MPICH Version:\t4.0.2" and "Open MPI v4.1.4, package: ..." become product and number. */
static const char *short_version(const char *description)
{
    Texts all = words(text_slice(description, strcspn(description, ",\n")), " \t:"), kept = {0};
    for (size_t i = starts_with(description, "MPI VERSION") ? 2 : 0; i < all.count; i++)
        if (!matches(all.at[i], "[Vv]ersion"))
            APPEND(kept, all.at[i] + matches(all.at[i], "v[0-9]*"));
    return join(kept, " ");
}

static const char *launcher_beside(const char *path, const Family *family)
{
    for (const char *folder = dir_name(path); strlen(folder) > 1; folder = dir_name(folder)) {
        if (!matches(base_name(folder), "lib?(64)"))
            continue;
        Texts found = file_glob(dir_name(folder), family->launchers);
        if (found.count)
            return found.at[0];
    }
    return NULL;
}

static const char *gl_plugin_of(void *mpi)
{
    Dl_info found;
    void *built_in = dlsym(mpi, "XNVCTRLQueryVersion");
    if (!dladdr(built_in ? built_in : dlsym(mpi, "hwloc_topology_init"), &found))
        return NULL;
    if (built_in)
        return found.dli_fname;
    Texts folders = words(
        either(getenv("HWLOC_PLUGINS_PATH"), format("%s/hwloc", dir_name(found.dli_fname))), ":");
    EACH (folder, folders)
        if (file_exists(format("%s/hwloc_gl.so", folder)))
            return file_real_path(format("%s/hwloc_gl.so", folder));
    return NULL;
}

bool mpi_load(const char *path, MpiLibrary *library, const char **error)
{
    /* Global, because its own plug-ins and the worker's module take their symbols from it. */
    void *handle = dlopen(path, RTLD_LAZY | RTLD_GLOBAL);
    library->broken = true;
    if (!handle)
        return fail(error, "%s", dlerror());
    int (*describe)(char *, int *) =
        (int (*)(char *, int *))dlsym(handle, "MPI_Get_library_version");
    if (!describe)
        return fail(error, "%s is not an MPI library", library_path(handle));
    char *description = allocate(VERSION_BYTES + 1);
    int length;
    describe(description, &length);
    *library = (MpiLibrary){.handle = handle,
                            .path = file_real_path(library_path(handle)),
                            .version = short_version(description),
                            .build = format("%016llx", (unsigned long long)text_hash(description)),
                            .gl_plugin = gl_plugin_of(handle),
                            .pmix = dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD) != NULL};
    const Family *family = dlsym(handle, "ompi_mpi_comm_world") ? &families[1] : &families[0];
    library->launcher = launcher_beside(library->path, family);
    /* MPI 5's standard ABI has handles of its own, whoever implements it; so has HPE's MPT. */
    bool known =
        family == &families[1] || matches(description, "*@(MPICH|Intel?R? MPI|MVAPICH|HMPT)*");
    library->family = known && !contains(base_name(library->path), "_abi") ? family->family : NULL;
    return true;
}

static const Family *family_named(const char *name)
{
    return same(name, "openmpi") ? &families[1] : &families[0];
}

/* As for the loader, the first file found is the one that counts, even if it is broken. */
static const char *first_on_path(Texts names, const char *launcher)
{
    Texts folders = library_folders(launcher);
    EACH (name, names) {
        EACH (folder, folders) {
            Texts found = file_glob(folder, family_named(name)->files);
            EACH (file, found)
                if (matches(base_name(file), MPI_LIBRARY_PATTERN))
                    return file;
        }
    }
    return NULL;
}

static Texts sonames_of(const Family *family, const char *of_module)
{
    Texts sonames = words(family->sonames, " "), compilers = words(CRAY_COMPILERS, "|");
    if (family != &families[0])
        return sonames;
    if (of_module)
        APPEND(sonames, base_name(of_module));
    EACH (compiler, compilers)
        texts_add_once(&sonames, format("libmpi_%s.so.12", compiler));
    return sonames;
}

bool mpi_locate(Texts names, const char *launcher, MpiLibrary *library, const char **error)
{
    const char *on_path = first_on_path(names, launcher);
    const char *of_module =
        texts_contain(names, "mpich") ? cray_module_file(families[0].files) : NULL;
    /* Cray's module is loaded by default, so it leads only in a launch that was made for it. */
    if (of_module && (on_path ? matches(base_name(on_path), CRAY_LIBRARY_PATTERN)
                              : getenv("PALS_RANKID") != NULL))
        return mpi_load(cray_name_to_load(of_module), library, error);
    if (on_path)
        return mpi_load(on_path, library, error);
    Texts tried = {0};
    EACH (name, names) {
        const Family *family = family_named(name);
        if (file_exists(family->built_with))
            return mpi_load(family->built_with, library, error);
        Texts sonames = sonames_of(family, of_module);
        EACH (soname, sonames) {
            if (mpi_load(soname, library, error))
                return true;
            APPEND(tried, soname);
        }
    }
    library->broken = false;
    return fail(error, "none of %s was found", join(tried, ", "));
}
