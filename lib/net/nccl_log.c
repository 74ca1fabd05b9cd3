#include "net/nccl_log.h"

/* "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB", or "NET/Socket : Using [0]eth0:10.0.0.1<0>". */
static const char *nic_numbered(const char *log, const char *network, long number)
{
    const char *list = strstr(log, format("NET/%s : Using [", network)),
               *mark = format("[%ld]", number);
    const char *entry = list ? strstr(text_slice(list, strcspn(list, "\n")), mark) : NULL;
    if (!entry)
        return NULL;
    entry += strlen(mark);
    return text_slice(entry, strcspn(entry, same(network, "Socket") ? ": " : "/ "));
}

/* "via P2P/CUMEM/read", "via SHM/direct/direct" or "via NET/IB/0/GDRDMA". */
static void note_way(const char *log, const char *line, Texts *ways, Texts *nics)
{
    const char *via = strstr(line, " via ");
    Texts parts = split(via ? via + strlen(" via ") : NULL, "/");
    if (!parts.count || !matches(parts.at[0], "@(P2P|SHM|NET|COLLNET)"))
        return;
    if (!contains(parts.at[0], "NET") || parts.count < 3) {
        texts_add_once(ways, parts.at[0]);
        return;
    }
    texts_add_once(ways, format("%s/%s%s", parts.at[0], join(words(parts.at[1], " ,"), "-"),
                                contains(via, "GDRDMA") ? "/GDRDMA" : ""));
    if (contains(line, "[send]"))
        texts_add_once(nics,
                       either(nic_numbered(log, parts.at[1], strtol(parts.at[2], NULL, 10)), ""));
}

NcclAccount nccl_log_read(const char *log, size_t start, int device)
{
    NcclAccount account = {0};
    Texts lines = words(log + strnlen(log, start), "\n"), ways = {0}, nics = {0};
    const char *own = format(" [%d] ", device), *others_complaint = NULL;
    EACH (line, lines) {
        const char *warning = strstr(line, "NCCL WARN ");
        const char **complaint = contains(line, own) ? &account.complaint : &others_complaint;
        if (warning && !*complaint)
            *complaint = format("%.300s", warning + strlen("NCCL WARN "));
        if (!contains(line, own))
            continue;
        if (contains(line, "NCCL INFO NVLS comm "))
            texts_add_once(&ways, "NVLS");
        if (matches(line, "*NCCL INFO @(Channel|Ring|CollNet) *"))
            note_way(log, line, &ways, &nics);
    }
    SORT(ways, texts_compare);
    account.transport = ways.count ? join(ways, ", ") : NULL;
    account.nic = nics.count == 1 && *nics.at[0] ? nics.at[0] : NULL;
    /* Helper threads log under device 0. */
    account.complaint = either(account.complaint, others_complaint);
    return account;
}
