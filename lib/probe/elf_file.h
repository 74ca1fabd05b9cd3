/* What an ELF file says of itself. */
#pragma once

#include "model/facts.h"

typedef struct {
    const char *interpreter, *build;
    bool dynamic, executable;
    const char *soname;
    Texts needed, search_path; /* the second is its RPATH and RUNPATH */
    long long cpu_level;       /* the level of x86-64 that it needs; 0 if it does not say */
    Code *code;                /* NULL if it has no CUDA device code */
    Code *hip_code;            /* the same for AMD's GPUs */
} ElfFile;

/* Fails, saying why, if this machine cannot load it. */
bool elf_file_read(const char *path, bool with_code, ElfFile *file, const char **error);
/* Whether it exports any of these symbols, or defines any of these versions. */
bool elf_file_defines(const char *path, Texts names);
