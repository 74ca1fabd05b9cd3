/* The application worker: its files may lie on a file system that hangs. */
#include "probe/app.h"
#include "python/program.h"
#include "worker/service.h"

int main(void)
{
    const Task *task = service_next_task();
    Node *node = NEW(Node);
    EACH (name, task->targets) {
        App *app = python_link(name, task->targets);
        app = app ? app : app_link(name);
        app->id = format("%s.%zu", task->view, node->apps.count);
        APPEND(node->apps, app);
    }
    /* Only one rank of a node is given a second task. */
    for (;;) {
        service_report(node);
        service_next_task();
        EACH (app, node->apps)
            app_inspect(app);
    }
}
