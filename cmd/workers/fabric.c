/* The fabric worker: NCCL and libibverbs. */
#include "net/serve.h"

int main(void)
{
    fabric_serve();
}
