#include "gres/type.h"

/* Only whole words of this list count, since a site's own may look like one: a3, p5. */
#define MODELS \
    "@(k80|p40|p100|v100|t4|a10|a16|a30|a40|a100|a800|l4|l20|l40|h20|h100|h200|h800|b200|b300|" \
    "gh200|gb200|gb300|mi100|mi210|mi250|mi300|mi308|mi325|mi350|mi355)"

static Texts words_of(const char *text)
{
    return words(text_lower(either(text, "")), " _-./:[]()");
}

const char *gres_full_type(const char *name)
{
    return name ? join(words(text_lower(name), " #\"\\:,"), "_") : NULL;
}

const char *gres_short_type(const char *name)
{
    /* The list of PCI ids gives the chip first: "GH100 [H100 SXM5 80GB]". */
    Texts parts = words_of(contains(name, "[") ? strchr(name, '[') : name);
    for (size_t i = 0; i < parts.count; i++) {
        if (matches(parts.at[i], "+([a-z])[0-9]*([a-z0-9])"))
            return parts.at[i];
        if (i && matches(parts.at[i], "+([0-9])") && matches(parts.at[i - 1], "+([a-z])"))
            return format("%s_%s", parts.at[i - 1], parts.at[i]);
    }
    return NULL;
}

/* Without the letters after the number: an MI250X may go by mi250. */
static Texts models_in(const char *text)
{
    Texts parts = words_of(text), models = {0};
    EACH (part, parts) {
        size_t letters = strcspn(part, "0123456789");
        const char *model = text_slice(part, letters + strspn(part + letters, "0123456789"));
        if (matches(model, MODELS))
            APPEND(models, model);
    }
    return models;
}

/* A superchip may go by its GPU's name, and one of AMD's by its family's. */
static bool may_go_by(const char *model, const char *word)
{
    return same(model, word) ||
           matches(format("%s %s", model, word),
                   "@(gh200 h[12]00|gb200 b200|gb300 b300|mi3?? mi300|mi355 mi350)");
}

static const char *memory_in(const char *text)
{
    Texts parts = words_of(text);
    EACH (part, parts)
        if (matches(part, "+([0-9])gb"))
            return part;
    return NULL;
}

bool gres_type_contradicts(const char *type, const char *name)
{
    Texts said = models_in(type), real = models_in(name);
    bool fits = !said.count || !real.count;
    EACH (word, said)
        EACH (model, real)
            fits |= may_go_by(model, word);
    /* The size in a MIG profile, as in a100_1g.5gb, is the slice's; in a GH200's name, the CPU's.
     */
    bool sized = memory_in(type) && memory_in(name) && !matches(type, "*[0-9]g.*") &&
                 !texts_contain(real, "gh200");
    return !fits || (sized && !same(memory_in(type), memory_in(name)));
}
