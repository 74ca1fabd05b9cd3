#include "python/finder.h"

#include <dirent.h>

typedef struct {
    Groups names;
    bool installed;
} Listing;

static const Listing *listing_of(Finder *finder, const char *folder)
{
    Group *known = groups_get(&finder->listings, folder);
    if (known->data)
        return known->data;
    Listing *listing = known->data = allocate(sizeof *listing);
    DIR *stream = opendir(folder);
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        groups_get(&listing->names, text_copy(entry->d_name));
        listing->installed |= contains(entry->d_name, ".dist-info");
    }
    if (stream)
        closedir(stream);
    listing->installed |= matches(base_name(folder), "@(*-packages|lib-dynload)") ||
                          groups_find(&listing->names, "__future__.py");
    return listing;
}

bool finder_is_installed(Finder *finder, const char *folder)
{
    return !same(folder, finder->home) && listing_of(finder, folder)->installed;
}

static bool has(const Listing *listing, const char *stem, const char *suffix)
{
    char name[512];
    snprintf(name, sizeof name, "%s%s", stem, suffix);
    return groups_find(&listing->names, name);
}

static bool find_file(Finder *finder, const char *folder, const char *stem, Location *location)
{
    const Listing *listing = listing_of(finder, folder);
    EACH (suffix, finder->interpreter->suffixes) {
        if (has(listing, stem, suffix)) {
            *location = (Location){format("%s/%s%s", folder, stem, suffix), .native = true};
            return true;
        }
    }
    *location = (Location){has(listing, stem, ".py") ? format("%s/%s.py", folder, stem) : NULL};
    return location->file || has(listing, stem, ".pyc");
}

bool finder_locate(Finder *finder, Texts folders, const char *name, Location *location)
{
    Texts portions = {0};
    EACH (folder, folders) {
        const char *inside =
            has(listing_of(finder, folder), name, "") ? format("%s/%s", folder, name) : NULL;
        bool package = inside && find_file(finder, inside, "__init__", location);
        if (package || find_file(finder, folder, name, location)) {
            location->root = folder;
            if (package)
                APPEND(location->folders, inside);
            return true;
        }
        if (inside && listing_of(finder, inside)->names.count)
            APPEND(portions, inside);
    }
    *location = (Location){.folders = portions};
    location->root = portions.count ? dir_name(portions.at[0]) : NULL;
    return portions.count;
}

bool finder_locate_top(Finder *finder, const char *name, Location *location)
{
    if (finder_locate(finder, finder->path, name, location))
        return true;
    const char *source = texts_lookup(finder->interpreter->editable, name),
               *folder = source ? dir_name(source) : NULL;
    return source && finder_locate(finder, (Texts){&folder, 1}, base_name(source), location);
}
