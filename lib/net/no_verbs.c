/* For a build without the header of libibverbs. */
#include "net/member.h"

void rdma_open(Port *port)
{
    port->unopened = "this gpumuster was built without libibverbs";
}

void rdma_take_step(Member *member)
{
    member_fail(member, FAULT_SETUP, "this gpumuster was built without libibverbs");
}
