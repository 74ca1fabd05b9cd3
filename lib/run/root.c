#include "run/root.h"

#include "model/ranks.h"
#include "model/trials.h"

Root *root_open(Comm *comm, const Settings *settings)
{
    Root *root = allocate(sizeof *root);
    *root = (Root){.comm = comm,
                   .snapshot = NEW(Snapshot),
                   .homes = (Node **)allocate((size_t)comm->size * sizeof(Node *))};
    Standings standings = {.settings = settings,
                           .timeout = comm->deadline->timeout,
                           .leaders = comm->leaders,
                           .hosts = comm->hosts,
                           .snapshot = root->snapshot,
                           .comm = comm};
    root->between = (Conductor){
        .track = TRACK_JOB, .comm = comm, .standings = standings, .over = comm->terms_differ};
    root->last = (Conductor){
        .track = TRACK_LAST, .comm = comm, .standings = standings, .over = comm->terms_differ};
    return root;
}

static const char *key_of(const Node *node)
{
    return format("%s %s", node->hostname, either(node->boot_id, ""));
}

void root_hear_node(Root *root, int from, const char *facts)
{
    Comm *comm = root->comm;
    Node *node = NEW(Node);
    if (root->closed || !own_merge(comm->own, node, facts, WORKER_NONE) || !node->hostname)
        return;
    Group *known = groups_get(&root->nodes, key_of(node));
    if (known->data) {
        own_merge(comm->own, known->data, facts, WORKER_NONE);
    } else {
        known->data = node;
        APPEND(root->snapshot->nodes, node);
    }
    EACH (rank, node->ranks) {
        int address = comm_address(comm, rank);
        if (address != NOBODY && !root->homes[address]) {
            root->homes[address] = known->data;
            root->heard_count++;
        }
    }
    if (from != comm->self)
        numbers_add(&root->senders, from);
    comm_send(comm, from, MESSAGE_RECEIVED, "");
}

void root_hear_result(Root *root, int from, const Result *result)
{
    bool last = conductor_of_task(result->id) == TRACK_LAST;
    if (last && result->facts && !root->last.over && root->homes[from])
        own_merge(root->comm->own, root->homes[from], result->facts, WORKER_FABRIC);
    conductor_hear(last ? &root->last : &root->between, from, result);
}

bool root_has_all(const Root *root)
{
    return root->heard_count == root->comm->size;
}

/* A rank that never said hello has no known host, unless just one node is short of ranks. */
static const char *only_short_node(const Root *root)
{
    const Node *found = NULL;
    long long missing = root->comm->size - root->heard_count;
    EACH (node, root->snapshot->nodes) {
        long long lacking = node->launcher.local_size - (long long)node->ranks.count;
        if (lacking <= 0)
            continue;
        if (found || lacking != missing)
            return NULL;
        found = node;
    }
    return found ? found->hostname : NULL;
}

static Incident *silence_of(const Root *root, int address, const char *likely_host)
{
    const Comm *comm = root->comm;
    const Rank *own = comm->own->rank;
    const Launcher *launcher = &comm->own->node->launcher;
    Incident *incident = NEW(Incident);
    incident->kind = INCIDENT_SILENT;
    incident->rank = address;
    incident->host = either(comm->hosts ? comm->hosts[address] : NULL, likely_host);
    if (comm->over_mpi || (comm->hosts && comm->hosts[address]))
        incident->stage = "gathering the facts";
    else
        incident->stage = own->mpi_state == STATE_UNUSED ? "meeting" : "starting MPI";
    if (comm->node_by_node) {
        bool consecutive =
            launcher->size == launcher->local_size || launcher->name == LAUNCHER_TORCHRUN;
        incident->rank = consecutive ? own->rank + address : UNKNOWN;
        incident->host = comm->own->node->hostname;
        incident->detail = consecutive ? NULL : format("local rank %d", address);
    }
    incident->id =
        format("%d silent%s", address, comm->node_by_node ? format(" on %s", incident->host) : "");
    return incident;
}

void root_close(Root *root)
{
    const Comm *comm = root->comm;
    root->closed = true;
    EACH (node, root->snapshot->nodes)
        ranks_sort(node);
    /* If they had no way to answer, their silence says nothing about them. */
    if (root_has_all(root) || !comm_is_up(comm))
        return;
    if (comm->over_mpi || comm->swept) {
        const char *likely_host = only_short_node(root);
        for (int address = 0; address < comm->size; address++)
            if (!root->homes[address])
                APPEND(root->snapshot->incidents, silence_of(root, address, likely_host));
    } else if (!comm->own->interrupted) {
        /* srun answers for a whole job's store, and may not get through a large one in time. */
        Incident *incident = NEW(Incident);
        incident->id = "unread";
        incident->kind = INCIDENT_UNREAD;
        incident->detail = format("%s may or may not have answered",
                                  counted(comm->size - root->heard_count, "rank"));
        APPEND(root->snapshot->incidents, incident);
    }
}

static void add_late_facts(const Root *root)
{
    const OwnFacts *own = root->comm->own;
    const Group *home = groups_find(&root->nodes, key_of(own->node));
    Node *node = home ? home->data : NULL;
    if (!node)
        return;
    EACH (incident, own->node->incidents)
        if (!FIND(node->incidents, incident->id))
            APPEND(node->incidents, incident);
    EACH (rank, node->ranks) {
        if (rank->rank == own->rank->rank) {
            rank->terms = own->rank->terms;
            rank->paused_seconds = own->rank->paused_seconds;
        }
    }
}

Snapshot *root_conclude(Root *root)
{
    Snapshot *snapshot = root->snapshot;
    add_late_facts(root);
    snapshot->trials = root->between.standings.trials;
    EACH (node, snapshot->nodes) {
        EACH (trial, node->trials)
            APPEND(snapshot->trials, trial);
        node->trials = (TrialList){0};
    }
    EACH (trial, root->last.standings.trials)
        APPEND(snapshot->trials, trial);
    trials_sum_up(snapshot, snapshot->trials);
    return snapshot;
}
