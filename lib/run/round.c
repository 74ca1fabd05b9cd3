#include "run/round.h"

Party *round_add_party(Round *round)
{
    Party *party = allocate(sizeof *party);
    APPEND(round->parties, party);
    return party;
}

Task *party_add(Party *party, int address, long long rank, const char *host, Texts gpus)
{
    Assignment *assignment = allocate(sizeof *assignment);
    *assignment = (Assignment){.address = address, .task = NEW(Task), .endpoint = NEW(Endpoint)};
    assignment->task->rank = rank;
    assignment->task->position = (long long)party->count;
    assignment->task->targets = gpus;
    assignment->task->parts = 1;
    assignment->task->first_part = 0;
    *assignment->endpoint =
        (Endpoint){.rank = rank, .host = host, .gpu = gpus.count == 1 ? gpus.at[0] : NULL};
    APPEND(*party, assignment);
    return assignment->task;
}
