#include "probe/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <link.h>
#include <unistd.h>

#include "probe/fatbin.h"
#include "probe/hip_fatbin.h"
#include "util/groups.h"

extern const ElfW(Ehdr) __ehdr_start; /* NOLINT: the linker's name for this program's own header */

enum { SEGMENT_OF_PROPERTIES = 0x6474e553 }; /* PT_GNU_PROPERTY, which older headers lack */

typedef struct {
    Elf *elf;
    const char *bytes;
    size_t size;
} Image;

static bool holds(const Image *image, uint64_t offset, uint64_t length)
{
    return offset <= image->size && length <= image->size - offset;
}

static const char *machine_name(unsigned machine)
{
    switch (machine) {
    case EM_X86_64:
        return "x86-64";
    case EM_386:
        return "32-bit x86";
    case EM_AARCH64:
        return "AArch64";
    case EM_PPC64:
        return "POWER";
    default:
        return format("ELF machine %u", machine);
    }
}

static const char *build_id(const Image *image, const GElf_Phdr *segment)
{
    Elf_Data *notes =
        elf_getdata_rawchunk(image->elf, (int64_t)segment->p_offset, segment->p_filesz, ELF_T_NHDR);
    GElf_Nhdr note;
    size_t name, value;
    for (size_t at = 0; notes && (at = gelf_getnote(notes, at, &note, &name, &value));) {
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" && note.n_descsz <= 64)
            return text_hex((const char *)notes->d_buf + value, note.n_descsz);
    }
    return NULL;
}

/* The note is a list of properties, each a type, a size and a value that is padded to 8 bytes. */
static long long cpu_level_in(const Image *image, const GElf_Phdr *segment)
{
    static const uint32_t ISA_NEEDED = 0xc0008002;
    uint32_t property[3];
    for (uint64_t at = sizeof(GElf_Nhdr) + sizeof "GNU"; at + sizeof property <= segment->p_filesz;
         at += 8 + (property[1] + 7ULL) / 8 * 8) {
        memcpy(property, image->bytes + segment->p_offset + at, sizeof property);
        if (property[0] == ISA_NEEDED && property[2] && __ehdr_start.e_machine == EM_X86_64)
            return 32 - __builtin_clz(property[2]);
    }
    return 0;
}

static bool read_segments(const Image *image, size_t count, ElfFile *file, const char **error)
{
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr segment;
        if (!gelf_getphdr(image->elf, (int)i, &segment) ||
            !holds(image, segment.p_offset, segment.p_filesz))
            return fail(error, "it is cut short at %zu bytes", image->size);
        if (segment.p_type == PT_INTERP)
            file->interpreter = text_slice(image->bytes + segment.p_offset, segment.p_filesz);
        else if (segment.p_type == PT_NOTE && !file->build)
            file->build = build_id(image, &segment);
        else if (segment.p_type == SEGMENT_OF_PROPERTIES)
            file->cpu_level = cpu_level_in(image, &segment);
        file->dynamic |= segment.p_type == PT_DYNAMIC;
    }
    return true;
}

static void read_needed(const Image *image, Elf_Scn *section, const GElf_Shdr *header,
                        ElfFile *file)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++) {
        const char *text = elf_strptr(image->elf, header->sh_link, entry.d_un.d_val);
        if (text && entry.d_tag == DT_NEEDED)
            APPEND(file->needed, text_copy(text));
        else if (entry.d_tag == DT_SONAME)
            file->soname = text_copy(text);
        else if (entry.d_tag == DT_RPATH || entry.d_tag == DT_RUNPATH)
            file->search_path = words(text, ":");
        file->executable |= entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE);
    }
}

static void read_sections(const Image *image, bool with_code, ElfFile *file)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(image->elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_DYNAMIC)
            read_needed(image, section, &header, file);
        if (with_code && header.sh_type == SHT_PROGBITS &&
            same(elf_strptr(image->elf, names, header.sh_name), ".nv_fatbin") &&
            holds(image, header.sh_offset, header.sh_size))
            file->code = fatbin_read(image->bytes + header.sh_offset, header.sh_size);
        if (with_code && header.sh_type == SHT_PROGBITS &&
            same(elf_strptr(image->elf, names, header.sh_name), ".hip_fatbin") &&
            holds(image, header.sh_offset, header.sh_size))
            file->hip_code = hip_fatbin_read(image->bytes + header.sh_offset, header.sh_size);
    }
}

static bool read_image(Image *image, bool with_code, ElfFile *file, const char **error)
{
    GElf_Ehdr header;
    image->bytes = image->elf ? elf_rawfile(image->elf, &image->size) : NULL;
    if (!image->bytes || !gelf_getehdr(image->elf, &header))
        return fail(error, "it is neither a whole ELF file nor a script with a #! line");
    if (header.e_machine != __ehdr_start.e_machine ||
        header.e_ident[EI_CLASS] != __ehdr_start.e_ident[EI_CLASS])
        return fail(error, "it is built for %s, and the node is %s", machine_name(header.e_machine),
                    machine_name(__ehdr_start.e_machine));
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN)
        return fail(error, "it is an object file or a core dump, not a program");
    if (!read_segments(image, header.e_phnum, file, error))
        return false;
    file->executable = header.e_type == ET_EXEC;
    file->build = either(file->build, format("%zu bytes", image->size));
    read_sections(image, with_code, file);
    return true;
}

bool elf_file_read(const char *path, bool with_code, ElfFile *file, const char **error)
{
    *file = (ElfFile){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail(error, "%s", strerror(errno));
    elf_version(EV_CURRENT);
    Image image = {.elf = elf_begin(fd, ELF_C_READ_MMAP, NULL)};
    bool read = read_image(&image, with_code, file, error);
    elf_end(image.elf);
    close(fd);
    if (file->code)
        file->code->path = path;
    if (file->hip_code)
        file->hip_code->path = path;
    return read;
}

/* Each version that a file defines is also one of its symbols. */
static bool defines(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, const Groups *names)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF &&
            groups_find(names, either(elf_strptr(elf, header->sh_link, symbol.st_name), "")))
            return true;
    return false;
}

bool elf_file_defines(const char *path, Texts names)
{
    Groups wanted = {0};
    EACH (name, names)
        groups_get(&wanted, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    bool found = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);)
        found = found || (header.sh_type == SHT_DYNSYM && defines(elf, section, &header, &wanted));
    elf_end(elf);
    close(fd);
    return found;
}
