/* Faults whose fix is another inside a container. */
#include "check/judge.h"

const char *container_glibc_fix(const View *view, const char *complaint)
{
    const char *version = complaint ? strstr(complaint, "version `GLIBC_") : NULL;
    if (!view || !view->container || !version)
        return NULL;
    version += strlen("version `GLIBC_");
    return format("The container's image has an older glibc than that library needs, as when the "
                  "library is brought in from the host. Rebuild the image on a base with glibc "
                  "%.*s or newer, or keep that library out of the container.",
                  (int)strcspn(version, "'"), version);
}

const char *container_access_fix(const View *view)
{
    /* What nvmlInit says once the device cgroup has been rewritten under a running container. */
    enum { NVML_BLOCKED = 17, NVML_UNKNOWN = 999 };
    if (!view->container || view->gpus.count ||
        !(view->denied.count || view->nvml_status == NVML_BLOCKED ||
          view->nvml_status == NVML_UNKNOWN))
        return NULL;
    return "The container may not use its GPUs, as after a systemctl daemon-reload on the host. "
           "Restart the container; to keep the access, give it the GPUs through CDI or --device.";
}
