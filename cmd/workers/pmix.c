/* As kvs.c, for PMIx. It is a program of its own, so that the others need no pmix.h. */
#include "comm/kvs/kvs.h"

int main(int argc, char **argv)
{
    kvs_carry(kvs_open_pmix, (Texts){(const char **)argv, (size_t)argc});
}
