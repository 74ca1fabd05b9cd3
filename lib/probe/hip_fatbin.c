#include "probe/hip_fatbin.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

static const char PLAIN[] = "__CLANG_OFFLOAD_BUNDLE__", COMPRESSED[] = "CCOB";
/* A bundle starts with its table of contents, so only that much is decompressed. */
enum { CONTENTS_BYTES = 1 << 15, MOST_TARGETS = 256, LONGEST_NAME = 256 };
enum { METHOD_ZLIB, METHOD_ZSTD };

typedef struct {
    const char *bytes;
    size_t size;
} Span;

static bool take(Span *span, void *value, size_t bytes)
{
    if (span->size < bytes)
        return false;
    memcpy(value, span->bytes, bytes);
    *span = (Span){span->bytes + bytes, span->size - bytes};
    return true;
}

static bool take_magic(Span *span, const char *magic)
{
    char found[sizeof PLAIN] = "";
    return take(span, found, strlen(magic)) && same(found, magic);
}

/* A name is as hipv4-amdgcn-amd-amdhsa--gfx90a:xnack+. Any other form is kept whole. */
static void note_target(Code *code, const char *name)
{
    const char *processor = strstr(name, "-gfx"), *target = processor ? processor + 1 : name;
    if (starts_with(name, "host-") || texts_contain(code->targets, target))
        return;
    if (code->targets.count == MOST_TARGETS)
        code->unreadable = true;
    else
        APPEND(code->targets, text_copy(target));
}

/* Returns the size of the bundle, or 0 if it is none. */
static uint64_t read_contents(Code *code, Span span)
{
    const char *start = span.bytes;
    uint64_t count, end = 0;
    if (!take_magic(&span, PLAIN) || !take(&span, &count, sizeof count))
        return 0;
    for (; count; count--) {
        struct {
            uint64_t offset, bytes, name_bytes;
        } entry;
        char name[LONGEST_NAME] = "";
        if (!take(&span, &entry, sizeof entry) || entry.name_bytes >= sizeof name ||
            !take(&span, name, entry.name_bytes) || entry.bytes > UINT64_MAX - entry.offset)
            return 0;
        note_target(code, name);
        end = entry.offset + entry.bytes > end ? entry.offset + entry.bytes : end;
    }
    return end > (uint64_t)(span.bytes - start) ? end : (uint64_t)(span.bytes - start);
}

/* These two return how much they wrote. What follows the table need not be sound. */
static size_t start_of_zlib(Span input, char *output)
{
    z_stream stream = {.next_in = (const Bytef *)input.bytes,
                       .avail_in = input.size < UINT_MAX ? (uInt)input.size : UINT_MAX,
                       .avail_out = CONTENTS_BYTES};
    stream.next_out = (Bytef *)output;
    if (inflateInit(&stream) != Z_OK)
        return 0;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return stream.total_out;
}

static size_t start_of_zstd(Span input, void *output)
{
    ZSTD_DCtx *stream = checked(ZSTD_createDCtx());
    ZSTD_inBuffer from = {input.bytes, input.size, 0};
    ZSTD_outBuffer to = {output, CONTENTS_BYTES, 0};
    ZSTD_decompressStream(stream, &to, &from);
    ZSTD_freeDCtx(stream);
    return to.pos;
}

/* After the version and the method, version 2 has its own size in 32 bits and version 3 in 64. Then
 * come the plain size, as wide, and a hash. Version 1 has only those two, and lasts until the next
 * bundle. Returns as read_contents does. */
static uint64_t read_compressed(Code *code, Span span)
{
    Span rest = span;
    uint16_t version, method;
    uint64_t bytes = 0, unused;
    if (!take_magic(&rest, COMPRESSED) || !take(&rest, &version, sizeof version) ||
        !take(&rest, &method, sizeof method) || version < 1 || version > 3 || method > METHOD_ZSTD)
        return 0;
    size_t width = version == 3 ? sizeof(uint64_t) : sizeof(uint32_t);
    if ((version > 1 && !take(&rest, &bytes, width)) || !take(&rest, &unused, width) ||
        !take(&rest, &unused, sizeof unused))
        return 0;
    if (version == 1) {
        const char *next = memmem(rest.bytes, rest.size, COMPRESSED, strlen(COMPRESSED));
        bytes = next ? (uint64_t)(next - span.bytes) : span.size;
    }
    char plain[CONTENTS_BYTES];
    size_t size = method == METHOD_ZSTD ? start_of_zstd(rest, plain) : start_of_zlib(rest, plain);
    return read_contents(code, (Span){plain, size}) ? bytes : 0;
}

Code *hip_fatbin_read(const char *bytes, size_t size)
{
    Code *code = NEW(Code);
    for (size_t at = 0; at < size;) {
        if (!bytes[at]) { /* padding between the bundles of two object files */
            at++;
            continue;
        }
        Span rest = {bytes + at, size - at};
        uint64_t length =
            bytes[at] == COMPRESSED[0] ? read_compressed(code, rest) : read_contents(code, rest);
        if (!length || length > rest.size) {
            code->unreadable = true;
            break;
        }
        at += length;
    }
    SORT(code->targets, texts_compare);
    return code->targets.count || code->unreadable ? code : NULL;
}
