/* The host worker: sysfs, hwloc and the launcher's version. */
#include "probe/host.h"
#include "launcher/launcher.h"
#include "probe/network.h"
#include "probe/topology.h"
#include "worker/service.h"

int main(void)
{
    for (Node *probed = NEW(Node);;) {
        const Task *task = service_next_task();
        const char *first = task->targets.count ? task->targets.at[0] : NULL;
        Node *node = NEW(Node);
        if (task->action == TASK_PROBE) {
            network_probe(probed, first);
            (task->settings.ps ? host_list_devices : host_probe)(probed);
            service_report(probed); /* so that it is not lost if hwloc hangs */
            topology_probe(&node->layout, NULL,
                           task->settings.ps ? TOPOLOGY_BESIDE_JOBS : TOPOLOGY_FOR_CHECK);
        } else if (task->action == TASK_RECOUNT) {
            host_recount(node = probed);
        } else if (task->action == TASK_TOPO) {
            topology_probe(&node->layout, first, TOPOLOGY_FOR_PLACEMENT);
        } else if (task->action == TASK_LAUNCHER) {
            launcher_describe(&node->launcher, VALUE_OF(LauncherId, first),
                              task->targets.count > 1 ? task->targets.at[1] : NULL);
        } else {
            service_refuse();
        }
        service_report(node);
    }
}
