#include "gpu/amdgpu/ras.h"

static long long count_named(Texts lines, const char *name)
{
    EACH (line, lines) {
        Texts parts = words(line, ": ");
        if (parts.count == 2 && same(parts.at[0], name) && strlen(parts.at[1]) < 13)
            return parse_count(parts.at[1]);
    }
    return UNKNOWN;
}

RasCounts ras_parse_counts(const char *text)
{
    Texts lines = words(text, "\n");
    return (RasCounts){count_named(lines, "ue"), count_named(lines, "ce"),
                       count_named(lines, "de")};
}

bool ras_count_page(const char *line, Health *health)
{
    Texts parts = words(line, ": \n");
    if (parts.count != 3 || !starts_with(parts.at[0], "0x") || !matches(parts.at[2], "[RPF]"))
        return false;
    health->pages_retired += same(parts.at[2], "R");
    health->pages_pending += same(parts.at[2], "P");
    health->pages_unretired += same(parts.at[2], "F");
    return true;
}

long long ras_parse_links(const char *text)
{
    Texts counts = words(text, " ");
    long long sum = counts.count ? 0 : UNKNOWN;
    EACH (count, counts) {
        if (!matches(count, "[0-9a-f][0-9a-f]"))
            return UNKNOWN;
        sum += strtoll(count, NULL, 16);
    }
    return sum;
}
