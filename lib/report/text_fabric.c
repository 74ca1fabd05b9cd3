/* The fabric's figures, a line for each kind of trial. */
#include "report/text_tables.h"

#include "model/net_settings.h"

typedef struct {
    Span gbps, latency;
    Texts transports, rails;
} Summary;

static const char *title_of(const Trial *trial, const char *library)
{
    const char *where = trial->scope == SCOPE_NODE ? "within a node"
                        : trial->scope == SCOPE_RAIL
                            ? "between two nodes"
                            : format("across %zu GPUs", trial->members.count);
    return trial->test == TRIAL_RDMA
               ? "RDMA writes"
               : format("%s all-%s %s", library,
                        trial->test == TRIAL_ALLTOALL ? "to-all" : "reduce", where);
}

static const char *library_of(const Snapshot *snapshot)
{
    EACH (node, snapshot->nodes)
        EACH (rank, node->ranks)
            if (rank->nccl_version >= 0)
                return format("%s %s",
                              contains(base_name(rank->nccl_library), "rccl") ? "RCCL" : "NCCL",
                              nccl_version_text(rank->nccl_version));
    return "NCCL";
}

void text_list_fabric(FILE *out, const Snapshot *snapshot)
{
    Groups lines = {0};
    const char *library = NULL;
    EACH (trial, snapshot->trials) {
        if (trial->test < TRIAL_RDMA || trial->outcome != TRIAL_OK || trial->scope == SCOPE_GPUS)
            continue;
        library = library ? library : library_of(snapshot);
        Group *line = groups_get(&lines, title_of(trial, library));
        Summary *summary = line->data = line->data ? line->data : allocate(sizeof *summary);
        span_widen(&summary->gbps, trial->gbps);
        span_widen(&summary->latency, trial->latency_us);
        texts_add_once(&summary->rails, trial->rail);
        Texts ways = trial->test == TRIAL_RDMA ? split(trial->transport, ",")
                                               : words(trial->transport, ", ");
        EACH (way, ways)
            texts_add_once(&summary->transports, way);
    }
    EACH (line, lines) {
        const Summary *summary = line->data;
        fprintf(out, "%s%s: %s GB/s%s%s.\n", line->key,
                summary->rails.count
                    ? format(", on %s", counted((long long)summary->rails.count, "rail"))
                    : "",
                span_text(summary->gbps),
                summary->latency.any ? format(", latency %s us", span_text(summary->latency)) : "",
                summary->transports.count
                    ? format(", over %s", printable(join(summary->transports, ", ")))
                    : "");
    }
}
