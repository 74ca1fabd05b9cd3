#include "targets.h"

#include <sys/socket.h>
#include <unistd.h>

#include "check/check.h"
#include "comm/kvs/torch.h"
#include "gpu/amdgpu/ras.h"
#include "gres/print.h"
#include "launcher/launcher.h"
#include "launcher/pmi.h"
#include "model/gpu.h"
#include "model/net_settings.h"
#include "model/snapshot.h"
#include "net/nccl_log.h"
#include "probe/fatbin.h"
#include "probe/hip_fatbin.h"
#include "probe/kfd.h"
#include "probe/loader.h"
#include "probe/visibility.h"
#include "probe/xml_export.h"
#include "python/source.h"
#include "report/report.h"
#include "site/site.h"
#include "util/channel.h"
#include "util/hostlist.h"

void fuzz_judge(Snapshot *snapshot)
{
    static Reporter *const reporters[] = {report_text,       report_json, report_line,
                                          report_prometheus, report_html, report_csv};
    Verdict verdict = check_snapshot(snapshot);
    Builder sink;
    builder_open(&sink);
    for (size_t i = 0; i < COUNT_OF(reporters); i++)
        reporters[i](sink.stream, &verdict, (Style){0});
    report_text(sink.stream, &verdict, (Style){.verbosity = 1});
    builder_close(&sink);
}

static void report(const char *text, size_t length)
{
    SnapshotList read = {0};
    const char *error;
    if (snapshot_parse(text, length, &read, &error))
        fuzz_judge(snapshot_merge(read));
}

static void messages(const char *text, size_t length)
{
    Channel channel = {.in = {.bytes = (char *)text, .end = length, .capacity = length}};
    Node *node = NEW(Node);
    const char *error;
    for (Frame frame; channel_next(&channel, &frame);)
        if (record_merge(Node_type(), node, frame.body, &error))
            record_to_text(Node_type(), node);
}

/* Replies on PMI_FD, and the same lines as the values of the launchers' variables. */
static void launcher(const char *text, size_t length)
{
    (void)length;
    for (Pmi pmi = {.heard = text}; pmi_take_reply(&pmi, "get_result").count;)
        continue;
    for (Pmi pmi = {.heard = text, .second = true, .welcomed = true};
         pmi_take_reply(&pmi, "name-lookup-response").count;)
        continue;
    Texts names = words("SLURM_STEP_NUM_TASKS SLURM_STEP_ID SLURM_NODEID SLURM_STEP_TASKS_PER_NODE "
                        "SLURM_PROCID SLURM_LOCALID PMI_FD SLURMD_TRES_BIND",
                        " ");
    Texts values = split(text, "\n");
    /* putenv keeps no copy, where setenv would keep every value that it was ever given. */
    for (size_t i = 0; i < names.count; i++)
        putenv(format("%s=%s", names.at[i], i < values.count ? values.at[i] : "1"));
    Place place = launcher_probe();
    place_least_size(&place);
    EACH (name, names)
        unsetenv(name);
}

/* What a server might answer. */
static void torch(const char *text, size_t length)
{
    int ends[2];
    if (length > 1 << 16 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        return;
    send(ends[1], text, length, 0);
    TorchStore store = {.fd = ends[0], .old = length % 2};
    torch_open(&store);
    for (int i = 0; i < 20 && !store.failed; i++)
        if (torch_get(&store, "key"))
            torch_delete(&store, "key");
    close(ends[0]);
    close(ends[1]);
}

static void loader(const char *text, size_t length)
{
    (void)length;
    App *app = NEW(App);
    app->path = "/solver";
    loader_parse(app, text);
}

static void python(const char *text, size_t length)
{
    (void)length;
    source_scan(text, ROLE_SCRIPT);
    source_scan(text, ROLE_INSTALLED);
}

static void fatbin(const char *text, size_t length)
{
    fatbin_read(text, length);
}

static void hip(const char *text, size_t length)
{
    hip_fatbin_read(text, length);
}

/* The same text as each of amdgpu's files, and its first three lines as the variables. */
static void amdgpu(const char *text, size_t length)
{
    (void)length;
    kfd_parse_device(text);
    ras_parse_counts(text);
    ras_parse_links(text);
    ras_count_page(text, NEW(Health));
    Texts names = words("ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ZE_AFFINITY_MASK", " "),
          lines = split(text, "\n"),
          uuids = split("GPU-00000000000000a1,,GPU-00000000000000b2", ",");
    for (size_t i = 0; i < names.count && i < lines.count; i++)
        putenv(format("%s=%s", names.at[i], lines.at[i]));
    Numbers chosen = visibility_choose_for_hip(uuids).positions;
    for (size_t i = 0; i < chosen.count; i++)
        if (chosen.at[i] < 0 || chosen.at[i] >= (long long)uuids.count)
            abort();
    visibility_entry(VENDOR_AMD, 1);
    visibility_entry(VENDOR_INTEL, 1);
    EACH (name, names)
        unsetenv(name);
}

/* As NCCL's log, and as a list of names. */
static void nccl(const char *text, size_t length)
{
    nccl_log_read(text, length / 4, 0);
    nccl_list_selects(text, "mlx5_0:1");
    ucx_list_selects(text, "mlx5_0:1");
}

static void xml(const char *text, size_t length)
{
    (void)length;
    xml_export_prepare(text);
}

static void hostlist(const char *text, size_t length)
{
    (void)length;
    Texts hosts = {0}, again = {0};
    const char *error;
    if (hostlist_expand(text, &hosts, &error) && hosts.count < 10000 &&
        (!hostlist_expand(hostlist_fold(hosts), &again, &error) ||
         !same(hostlist_fold(again), hostlist_fold(hosts))))
        abort();
}

/* Lines: --gpus, --map, CUDA_VISIBLE_DEVICES, a CPU list and NCCL_IB_HCA. */
static void devices(const char *text, size_t length)
{
    static const char node[] =
        "{\"nodes\":[{\"hostname\":\"n\",\"gpus\":[{\"id\":\"GPU-a\",\"pci\":\"0000:10:00.0\","
        "\"index\":0},{\"id\":\"GPU-b\",\"index\":1}],"
        "\"views\":[{\"id\":\"v\",\"backend\":\"cuda\",\"listed\":true,\"gpus\":[\"GPU-a\",\"GPU-"
        "b\"]}],\"launcher\":{\"name\":\"srun\"},"
        "\"ranks\":[{\"rank\":0,\"view\":\"v\"},{\"rank\":1,\"view\":\"v\"}],\"layout\":{\"cpus\":"
        "\"0-7\",\"devices\":["
        "{\"pci\":\"0000:10:00.0\",\"kind\":\"gpu\",\"cpus\":\"4-7\"},{\"pci\":\"n\",\"kind\":"
        "\"nic\",\"name\":\"mlx5_0\",\"rdma\":true}]}}]}";
    (void)length;
    Texts lines = split(text, "\n");
    while (lines.count < 5)
        APPEND(lines, "");
    Snapshot *snapshot = NEW(Snapshot);
    const char *error;
    record_merge(Snapshot_type(), snapshot, node, &error);
    snapshot->options.gpus = *lines.at[0] ? lines.at[0] : NULL;
    snapshot->options.map = lines.at[1];
    APPEND(snapshot->nodes.at[0]->views.at[0]->environment,
           format("CUDA_VISIBLE_DEVICES=%s", lines.at[2]));
    snapshot->nodes.at[0]->ranks.at[0]->cpus = lines.at[3];
    APPEND(snapshot->nodes.at[0]->views.at[0]->environment, format("NCCL_IB_HCA=%s", lines.at[4]));
    fuzz_judge(snapshot);
}

static void site(const char *text, size_t length)
{
    (void)length;
    const char *error;
    Site *file = site_parse("site.conf", text, &error);
    Snapshot *snapshot = NEW(Snapshot);
    record_merge(Snapshot_type(), snapshot,
                 "{\"nodes\":[{\"hostname\":\"gpu07\",\"time\":\"2027-01-02\",\"driver\":\"580.1\","
                 "\"gpus\":[{\"id\":\"GPU-a\",\"index\":3,\"name\":\"H100\",\"serial\":\"16500\","
                 "\"health\":{\"read\":true,\"ecc_uncorrected\":1}}]}]}",
                 &error);
    if (!file)
        return;
    site_apply(file, snapshot->nodes.at[0]);
    fuzz_judge(snapshot);
}

static const char *own_text(const char *path, void *text, const char **error)
{
    (void)path, (void)error;
    return text;
}

/* Each file that it includes is the same again. */
static void gres(const char *text, size_t length)
{
    (void)length;
    const char *error;
    Node *node = NEW(Node);
    record_merge(Node_type(), node,
                 "{\"layout\":{\"sockets\":[\"0-3\",\"4-7\"],\"devices\":[{\"pci\":\"a\",\"kind\":"
                 "\"gpu\",\"name\":\"NVIDIA A100-SXM4-40GB\",\"cores\":\"0-1\",\"files\":[\"/dev/"
                 "nvidia0\"]},{\"pci\":\"b\",\"kind\":\"gpu\",\"files\":[\"/dev/nvidia1\"]}]}}",
                 &error);
    GresMachine machine = gres_machine(node);
    GresConf conf = {"gpu07", own_text, (void *)text};
    if (!gres_read(&conf, "gres.conf", &error))
        return;
    Builder sink;
    gres_print_text(builder_open(&sink), &machine, conf.node, gres_judge(&conf, &machine));
    builder_close(&sink);
}

bool fuzz_target(const char *name, const char *bytes, size_t length)
{
    static const struct {
        const char *name;
        void (*parse)(const char *text, size_t length);
    } targets[] = {{"report", report},
                   {"messages", messages},
                   {"launcher", launcher},
                   {"loader", loader},
                   {"fatbin", fatbin},
                   {"hostlist", hostlist},
                   {"hip", hip},
                   {"amdgpu", amdgpu},
                   {"xml", xml},
                   {"devices", devices},
                   {"store", fuzz_store},
                   {"torch", torch},
                   {"site", site},
                   {"nccl", nccl},
                   {"gres", gres},
                   {"python", python},
                   {"history", fuzz_history},
                   {"record", fuzz_record}};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (same(targets[i].name, name)) {
            targets[i].parse(text_slice(bytes, length), length);
            return true;
        }
    }
    return false;
}
