#include "probe/network.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <pwd.h>
#include <unistd.h>

#include "model/net_settings.h"
#include "probe/sysroot.h"
#include "util/bounded.h"
#include "util/clock.h"
#include "util/file.h"

static const double LOOKUP_SECONDS = 1;

static Texts running_interfaces(void)
{
    static const int families[] = {AF_INET, AF_INET6};
    Texts found = {0};
    struct ifaddrs *all;
    if (getifaddrs(&all) != 0)
        return found;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
            if (!one->ifa_addr || one->ifa_addr->sa_family != families[i] ||
                !(one->ifa_flags & IFF_RUNNING))
                continue;
            bool both = i && contains(texts_lookup(found, one->ifa_name), "4");
            texts_set(&found, format("%s=%s", one->ifa_name, both ? "46" : i ? "6" : "4"));
        }
    }
    freeifaddrs(all);
    SORT(found, texts_compare);
    return found;
}

/* A container sees every adapter in sysfs, whichever it was given. */
static Texts denied_adapters(void)
{
    Texts denied = {0}, devices = file_glob(system_path("/sys/class/infiniband_verbs"), "uverbs*");
    EACH (device, devices)
        if (access(system_path(format("/dev/infiniband/%s", base_name(device))), R_OK | W_OK) != 0)
            texts_add_once(&denied, file_text(format("%s/ibdev", device)));
    return denied;
}

Network *network_of_process(void)
{
    Network *network = NEW(Network);
    for (char **setting = environ; *setting; setting++)
        if (net_setting_is_recorded(*setting))
            APPEND(network->settings, *setting);
    SORT(network->settings, texts_compare);
    network->interfaces = running_interfaces();
    network->denied = denied_adapters();
    network->id = "";
    network->id = format("%08x", (unsigned)text_hash(record_to_text(Network_type(), network)));
    return network;
}

/* NCCL trims nothing: a line is NAME=VALUE up to its newline, and the first for a name holds. */
static void read_settings(NcclSettingList *settings, const char *path, const char *shown)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char line[2048];
    for (int count = 0; count < 10000 && fgets(line, sizeof line, file); count++) {
        size_t name = strcspn(line, "=");
        if (*line == '#' || !line[name] || FIND(*settings, text_slice(line, name)))
            continue;
        NcclSetting *setting = NEW(NcclSetting);
        *setting =
            (NcclSetting){text_slice(line, name),
                          text_slice(line + name + 1, strcspn(line + name + 1, "\n")), shown};
        APPEND(*settings, setting);
    }
    fclose(file);
}

NcclSettingList nccl_file_settings(void)
{
    NcclSettingList settings = {0};
    const char *named = getenv("NCCL_CONF_FILE");
    const struct passwd *user = named && *named ? NULL : getpwuid(getuid());
    if (named && *named)
        read_settings(&settings, named, named);
    if (user)
        read_settings(&settings, system_path(format("%s/.nccl.conf", user->pw_dir)),
                      "~/.nccl.conf");
    read_settings(&settings, system_path("/etc/nccl.conf"), "/etc/nccl.conf");
    return settings;
}

static void *read_files(void *found)
{
    NcclSettingList settings = nccl_file_settings();
    EACH (setting, settings)
        if (net_setting_is_recorded(format("%s=", setting->name)))
            APPEND(((Node *)found)->nccl_settings, setting);
    return NULL;
}

/* Gloo takes the first address that it can bind. */
static void *resolve(void *found)
{
    Node *node = found;
    struct addrinfo *answers;
    char text[NI_MAXHOST];
    if (getaddrinfo(node->hostname, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM},
                    &answers) != 0)
        return NULL;
    if (getnameinfo(answers->ai_addr, answers->ai_addrlen, text, sizeof text, NULL, 0,
                    NI_NUMERICHOST) == 0 &&
        matches(text, "@(127.*|::1)"))
        node->name_loops_back = text_copy(text);
    freeaddrinfo(answers);
    return NULL;
}

void network_probe(Node *node, const char *host)
{
    Node *filed = NEW(Node), *named = NEW(Node);
    node->nccl_files_unread = !bounded_call(read_files, filed, now() + LOOKUP_SECONDS);
    if (!node->nccl_files_unread)
        node->nccl_settings = filed->nccl_settings;
    named->hostname = host;
    if (host && bounded_call(resolve, named, now() + LOOKUP_SECONDS))
        node->name_loops_back = named->name_loops_back;
}
