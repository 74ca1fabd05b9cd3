#include "probe/visibility.h"

#include <strings.h>

#include "util/groups.h"

Texts visibility_variables(void)
{
    Texts all = {0};
    for (Vendor vendor = 0; vendor < Vendor_names.count; vendor++) {
        Texts inner = visibility_inner_variables(vendor);
        texts_add_once(&all, visibility_variable(vendor));
        EACH (name, inner)
            texts_add_once(&all, name);
    }
    return all;
}

const char *visibility_variable(Vendor vendor)
{
    return vendor_kinds[vendor].outer_variable;
}

Texts visibility_inner_variables(Vendor vendor)
{
    return words(vendor_kinds[vendor].inner_variables, " ");
}

const char *visibility_inner_in_force(Vendor vendor)
{
    Texts variables = visibility_inner_variables(vendor);
    EACH (name, variables)
        if (getenv(name))
            return name;
    return NULL;
}

/* ROCr trims an entry, and takes a number in any base or the start of just one UUID, in any case.
 */
static long long outer_position(const char *entry, Texts uuids)
{
    char *end;
    entry = text_trim(entry);
    long long position = strtoll(entry, &end, 0), found = 0;
    if (*entry && !*end)
        return position;
    for (size_t i = 0; i < uuids.count && strlen(entry) > strlen("GPU-"); i++) {
        if (strncasecmp(uuids.at[i], entry, strlen(entry)) == 0) {
            position = (long long)i;
            found++;
        }
    }
    return found == 1 ? position : UNKNOWN;
}

/* HIP takes only a plain number, or the first UUID that has the entry in it. */
static long long inner_position(const char *entry, Texts uuids)
{
    for (size_t i = 0; i < uuids.count && starts_with(entry, "GPU-"); i++)
        if (contains(uuids.at[i], entry))
            return (long long)i;
    return matches(entry, "@(0|[1-9]*([0-9]))") ? parse_count(entry) : UNKNOWN;
}

Choice visibility_choose(const char *variable, Texts uuids)
{
    Choice choice = {0};
    const char *value = variable ? getenv(variable) : NULL;
    bool outer = same(variable, visibility_variable(VENDOR_AMD)), *taken = allocate(uuids.count);
    for (size_t i = 0; !value && i < uuids.count; i++)
        numbers_add(&choice.positions, (long long)i);
    if (same(value, "") && uuids.count)
        choice.void_entry = format("%s=", variable);
    Texts entries = split(value, ",");
    EACH (entry, entries) {
        long long position = (outer ? outer_position : inner_position)(entry, uuids);
        if (position < 0 || position >= (long long)uuids.count || (outer && taken[position])) {
            /* An entry costs nothing once all are chosen, or after the last comma. */
            if (choice.positions.count < uuids.count && (*entry || !choice.positions.count))
                choice.void_entry = format("%s=%s", variable, entry);
            break;
        }
        if (!taken[position])
            numbers_add(&choice.positions, position);
        taken[position] = true;
    }
    return choice;
}

Choice visibility_choose_for_hip(Texts uuids)
{
    Choice outer = visibility_choose(visibility_variable(VENDOR_AMD), uuids);
    Texts left = {0};
    for (size_t i = 0; i < outer.positions.count; i++)
        APPEND(left, uuids.at[outer.positions.at[i]]);
    Choice inner = visibility_choose(visibility_inner_in_force(VENDOR_AMD), left);
    for (size_t i = 0; i < inner.positions.count; i++)
        inner.positions.at[i] = outer.positions.at[inner.positions.at[i]];
    inner.void_entry = either(inner.void_entry, outer.void_entry);
    return inner;
}

/* An entry of Intel's mask is a device, or as GPU.TILE a part of one. Where tiles are devices of
 * their own, which is the default on those GPUs that have any, the second form is ignored. */
static Texts devices_in_mask(const char *mask)
{
    Texts entries = words(mask, ", "), devices = {0};
    bool flat = false;
    EACH (entry, entries)
        flat |= parse_count(entry) >= 0 && !same(getenv("ZE_FLAT_DEVICE_HIERARCHY"), "COMPOSITE");
    SORT(entries, texts_compare);
    Groups parts = {0};
    EACH (entry, entries)
        if (matches(entry, flat ? "+([0-9])" : "+([0-9])*(.+([0-9]))"))
            groups_add(&parts, text_slice(entry, strcspn(entry, ".")), entry);
    EACH (device, parts) {
        Texts own = {0};
        EACH (entry, device->items)
            texts_add_once(&own, entry);
        APPEND(devices, join(own, ","));
    }
    return devices;
}

const char *visibility_entry(Vendor vendor, size_t position)
{
    const char *variable = visibility_inner_in_force(vendor),
               *value = getenv(visibility_variable(vendor));
    Texts written = split(variable ? getenv(variable) : NULL, ","), inner = {0};
    EACH (entry, written)
        texts_add_once(&inner, entry);
    if (position < inner.count && parse_count(inner.at[position]) < 0)
        return inner.at[position]; /* a UUID */
    if (position < inner.count)
        position = (size_t)parse_count(inner.at[position]);
    Texts outer = vendor_kinds[vendor].is_mask ? devices_in_mask(value) : split(value, ",");
    return position < outer.count ? outer.at[position] : format("%zu", position);
}
