#include "bind/binding.h"

#include <errno.h>
#include <unistd.h>

#include "bind/share.h"
#include "model/status.h"
#include "probe/visibility.h"
#include "util/numa.h"

/* A mask that the launcher itself has is the whole job's; a narrower one was made for this rank. */
static bool mask_is_shared(const Layout *layout, const Cpus *own)
{
    Cpus granted = cpus_parse(layout->allowed), launchers = {0};
    sched_getaffinity(getppid(), sizeof launchers, launchers.bits);
    return cpus_within(&granted, own) || cpus_within(&launchers, own);
}

static void keep_own_cores(Layout *layout)
{
    Cpus own = cpus_allowed();
    Texts all = layout->cores;
    layout->cores = (Texts){0};
    EACH (core, all) {
        Cpus cpus = cpus_parse(core), kept = cpus_and(&cpus, &own);
        if (cpus_count(&kept))
            APPEND(layout->cores, cpus_format(&kept));
    }
}

static void choose_cores(Binding *binding, const Layout *layout, const Share *share)
{
    const Seat *seat = &share->seat;
    const Device *gpu = seat->gpus.count ? seat->gpus.at[0] : NULL;
    Cpus own = cpus_allowed(), near = cpus_parse(gpu ? gpu->cpus : NULL);
    Cpus chosen = mask_is_shared(layout, &own) && !share->own_view ? cpus_parse(seat->cpus)
                                                                   : cpus_and(&own, &near);
    if (cpus_count(&chosen) && !cpus_within(&own, &chosen))
        binding->cpus = cpus_format(&chosen);
    const Cpus *final = cpus_count(&chosen) ? &chosen : &own;
    EACH (domain, layout->domains) {
        Cpus cpus = cpus_parse(domain->cpus);
        if (layout->domains.count > 1 && cpus_within(final, &cpus))
            binding->numa = domain->numa;
    }
}

/* PoCL reads no visibility variable, but makes one device for each word of its own. */
static void narrow_pocl(Binding *binding, const Offer *offered, Texts indexes)
{
    Texts all = words(getenv("POCL_DEVICES"), " "), kept = {0};
    if (offered->vendor || all.count != offered->devices.count)
        return;
    EACH (index, indexes)
        APPEND(kept, all.at[parse_count(index)]);
    APPEND(binding->settings, format("POCL_DEVICES=%s", join(kept, " ")));
}

/* These count within the outer variable, and their old numbers would now name nothing. */
static void renumber_inner(Binding *binding, Vendor vendor, size_t count)
{
    Texts variables = visibility_inner_variables(vendor), numbers = {0};
    for (size_t number = 0; number < count; number++)
        APPEND(numbers, format("%zu", number));
    EACH (variable, variables)
        if (getenv(variable))
            APPEND(binding->settings, format("%s=%s", variable, join(numbers, ",")));
}

static void show_only(Binding *binding, const Place *place, const Offer *offered, Texts entries,
                      Texts indexes)
{
    APPEND(binding->settings,
           format("%s=%s", visibility_variable(offered->vendor), join(entries, ",")));
    renumber_inner(binding, offered->vendor, entries.count);
    narrow_pocl(binding, offered, indexes);
    /* Its program selects the device by that variable. torchrun's --virtual-local-rank does the
     * same. */
    if (place_kind(place)->by_local_rank && getenv("LOCAL_RANK")) {
        APPEND(binding->settings, "LOCAL_RANK=0");
        APPEND(binding->settings, format("GPUMUSTER_LOCAL_RANK=%d", place->local_rank));
    }
}

static void choose_variables(Binding *binding, const Place *place, const Node *node,
                             const Offer *offered, const Share *share, const char *variable)
{
    Texts entries = {0}, indexes = {0};
    EACH (device, share->seat.gpus) {
        const Candidate *candidate = (const Candidate *)device;
        APPEND(binding->gpus, device->pci);
        APPEND(entries, candidate->entry);
        APPEND(indexes, format("%zu", candidate->index));
    }
    /* In a variable that holds the grant, an index into that would name a GPU outside it. So
     * would one in a variable that overrides or renumbers the one that does. */
    if (variable && texts_contain(visibility_variables(), variable) &&
        (getenv(variable) || visibility_inner_in_force(offered->vendor)))
        variable = NULL;
    if (variable && entries.count) {
        APPEND(binding->settings, format("%s=%s", variable, join(indexes, ",")));
        /* The index counts in bus order, which CUDA follows only when told to. */
        if (offered->vendor == VENDOR_NVIDIA && !node->views.count &&
            !getenv("CUDA_VISIBLE_DEVICES"))
            APPEND(binding->settings, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
    } else if (!share->keep && entries.count) {
        show_only(binding, place, offered, entries, indexes);
    }
}

/* Each library has a variable of its own for this, and a wrong one breaks the job. */
static void name_adapters(Binding *binding, const Layout *layout, const Seat *seat)
{
    DeviceList nics = layout_nics_for(layout, seat->gpus);
    if (nics.count && layout_is_fast_nic(nics.at[0]))
        APPEND(binding->settings, format("GPUMUSTER_NICS=%s", join(layout_nic_names(nics), ",")));
}

int binding_choose(Binding *binding, const Place *place, const Settings *settings,
                   const char *gpus_per_rank, const char *variable, const char **error)
{
    *binding = (Binding){.numa = UNKNOWN, .speaks = place->local_rank == 0};
    if (!place->local_rank_known || place->facts.broken)
        return fail(error, "the launcher does not tell this process its local rank"),
               STATUS_JOB_FAULT;
    Claims posted = claims_post(place, gpus_per_rank);
    Offer offered = {0};
    Node *node = offer_find(settings, !same(gpus_per_rank, "0"), &offered);
    const GpuClaim *claims = claims_collect(&posted);
    keep_own_cores(&node->layout);
    Share share;
    bool suffices =
        share_choose(&share, place, claims, node, &offered, gpus_per_rank,
                     settings->ranks_per_gpu > 0 ? (size_t)settings->ranks_per_gpu : 1, error);
    binding->speaks = share.speaks || node->incidents.count;
    if (node->incidents.count)
        return fail(error, "a worker %s while %s; run gpumuster to see why",
                    NAME_OF(IncidentKind, node->incidents.at[0]->kind),
                    node->incidents.at[0]->stage),
               STATUS_UNFINISHED;
    if (!suffices)
        return STATUS_JOB_FAULT;
    choose_variables(binding, place, node, &offered, &share, variable);
    name_adapters(binding, &node->layout, &share.seat);
    choose_cores(binding, &node->layout, &share);
    return STATUS_PASSED;
}

bool binding_apply(const Binding *binding, const char **error)
{
    EACH (setting, binding->settings)
        putenv(text_copy(setting));
    Cpus cpus = cpus_parse(binding->cpus);
    if (binding->cpus && !cpus_bind(&cpus))
        return fail(error, "cannot bind to CPUs %s: %s", binding->cpus, strerror(errno));
    numa_prefer(binding->numa);
    return true;
}
