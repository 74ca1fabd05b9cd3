/* What an ELF file says of itself. */
#pragma once

#include "model/facts.h"

typedef struct {
    const char *interpreter, *build;
    bool dynamic, executable;
    Texts needed;
    Code *code;     /* NULL if it has no CUDA device code */
    Code *hip_code; /* the same for AMD's GPUs */
} ElfFile;

/* Fails, saying why, if this machine cannot load it. */
bool elf_file_read(const char *path, bool with_code, ElfFile *file, const char **error);
