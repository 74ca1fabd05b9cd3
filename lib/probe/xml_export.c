#include "probe/xml_export.h"

enum { DOMAIN_DIGITS = 4, MOST_ALIASES = 64 };

/* hwloc's built-in parser knows neither carriage returns nor comments. */
static char *without_extras(const char *text)
{
    char *plain = allocate(strlen(text) + 1), *end = plain;
    while (*text) {
        if (*text == '<' && strncmp(text, "<!--", strlen("<!--")) == 0) {
            const char *close = strstr(text, "-->");
            if (!close)
                break;
            text = close + strlen("-->");
            text += strspn(text, " \t\r\n");
        } else if (*text == '\r') {
            text++;
        } else {
            *end++ = *text++;
        }
    }
    return plain;
}

/* The next domain in an attribute that has one, or NULL. */
static const char *next_domain(const char *text, size_t *digits)
{
    static const char *const attributes[] = {"pci_busid=", "bridge_pci="};
    for (const char *at = text; (at = strchr(at, '"')); at++) {
        *digits = strspn(at + 1, "0123456789abcdef");
        for (size_t i = 0; i < COUNT_OF(attributes) && at[1 + *digits] == ':'; i++) {
            size_t length = strlen(attributes[i]);
            if ((size_t)(at - text) >= length && memcmp(at - length, attributes[i], length) == 0)
                return at + 1;
        }
    }
    return NULL;
}

static const char *alias_for(XmlExport *export, const char *domain, bool *taken)
{
    EACH (alias, export->aliases)
        if (same(alias + DOMAIN_DIGITS + 1, domain))
            return text_slice(alias, DOMAIN_DIGITS);
    for (unsigned alias = 0xffff; alias && export->aliases.count < MOST_ALIASES; alias--) {
        if (!taken[alias]) {
            taken[alias] = true;
            APPEND(export->aliases, format("%04x=%s", alias, domain));
            return format("%04x", alias);
        }
    }
    return domain;
}

/* hwloc drops a device whose domain is wider, unless it was built with another ABI. */
static void narrow_domains(XmlExport *export)
{
    const char *rest = export->text;
    bool *taken = allocate(1 << 16);
    size_t digits;
    for (const char *at = rest; (at = next_domain(at, &digits));)
        if (digits <= DOMAIN_DIGITS)
            taken[strtoul(at, NULL, 16) & 0xffff] = true;
    Builder narrowed;
    FILE *out = builder_open(&narrowed);
    for (const char *at = rest; (at = next_domain(at, &digits));) {
        if (digits <= DOMAIN_DIGITS)
            continue;
        fwrite(rest, 1, (size_t)(at - rest), out);
        fputs(alias_for(export, text_slice(at, digits), taken), out);
        rest = at + digits;
    }
    fputs(rest, out);
    export->text = builder_close(&narrowed);
}

XmlExport xml_export_prepare(const char *text)
{
    static const char opening[] = "<topology version=\"";
    XmlExport export = {.text = without_extras(text), .version = UNKNOWN};
    const char *root = strstr(export.text, opening);
    if (root)
        export.version = strtoll(root + strlen(opening), NULL, 10);
    narrow_domains(&export);
    return export;
}

static const char *restored(const XmlExport *export, const char *address)
{
    size_t digits = strcspn(address, ":");
    const char *domain = texts_lookup(export->aliases, text_slice(address, digits));
    return domain ? format("%s%s", domain, address + digits) : address;
}

void xml_export_restore(const XmlExport *export, Layout *layout)
{
    EACH (device, layout->devices) {
        const Texts lists[] = {device->bridges, device->nvlinks, device->xgmi, device->xe_links};
        device->pci = restored(export, device->pci);
        for (const Texts *list = lists; list < lists + COUNT_OF(lists); list++)
            for (size_t i = 0; i < list->count; i++)
                list->at[i] = restored(export, list->at[i]);
    }
}
