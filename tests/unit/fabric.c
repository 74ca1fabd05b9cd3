/* What is read of NCCL's log, of its lists of names, and of the kernel's traffic counters. */
#include "unit.h"

#include "model/net_settings.h"
#include "mpi/traffic.h"
#include "net/nccl_log.h"

static void the_log_tells_each_gpu_its_own_transport_and_complaint(void **state)
{
    const char *
        earlier =
           "n:7:8 [0] NCCL INFO NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_3:1/RoCE [RO]; OOB eth0\n"
           "n:7:8 [1] NCCL INFO Channel 00/0 : 1[1] -> 0[0] via SHM/direct/direct\n",
       *log =
           format("%s%s", earlier,
                  "n:7:9 [1] NCCL INFO Channel 00/0 : 1[1] -> 9[1] [send] via NET/IB/1/GDRDMA\n"
                  "n:7:9 [1] NCCL INFO Channel 01/0 : 1[1] -> 0[0] via P2P/CUMEM/read\n"
                  "n:7:8 [0] NCCL INFO Channel 00/0 : 0[0] -> 8[0] [send] via NET/AWS Libfabric/2\n"
                  "n:7:8 [0] misc/socket.cc:9 NCCL WARN first\n"
                  "n:7:8 [0] misc/socket.cc:9 NCCL WARN second\n");
    NcclAccount one = nccl_log_read(log, strlen(earlier), 1), other = nccl_log_read(log, 0, 0);
    assert_string_equal(one.transport, "NET/IB/GDRDMA, P2P");
    assert_string_equal(one.nic, "mlx5_3:1");
    assert_string_equal(other.transport, "NET/AWS-Libfabric");
    assert_null(other.nic);
    assert_string_equal(other.complaint, "first");
    assert_null(nccl_log_read("something new", 99, 0).transport);
}

static void lists_select_as_their_libraries_do(void **state)
{
    assert_true(nccl_list_selects("", "mlx5_0:1"));
    assert_true(nccl_list_selects("mlx5_1", "mlx5_10:1"));
    assert_false(nccl_list_selects("=mlx5_1", "mlx5_10:1"));
    assert_false(nccl_list_selects("mlx5_0:2", "mlx5_0:1"));
    assert_false(nccl_list_selects("^mlx5", "mlx5_0:1"));
    assert_true(nccl_list_selects("^=docker0,lo", "docker01"));
    assert_true(ucx_list_selects("mlx5_[0-3]:1", "mlx5_2:1"));
    assert_false(ucx_list_selects("mlx5_[0-3]:1", "mlx5_4:1"));
}

static void run_in(const char *folder, const char *script)
{
    assert_int_equal(system(format("cd %s && %s", folder, script)), 0); /* NOLINT(cert-env33-c) */
}

/* Row F8. */
static void interfaces_over_rdma_adapters_are_never_called_idle(void **state)
{
    char folder[] = "traffic-XXXXXX";
    assert_non_null(mkdtemp(folder));
    run_in(folder,
           "for net in eth0 roce0 bond0 bond0.7 hsn0; do mkdir -p net/$net/statistics &&"
           " echo up >net/$net/operstate && echo 5 >net/$net/statistics/tx_bytes; done &&"
           "mkdir -p net/roce0/device/infiniband net/hsn0/device/cxi &&"
           "ln -s ../roce0 net/bond0/lower_roce0 && ln -s ../bond0 net/bond0.7/lower_bond0 &&"
           "for name in efa0 efa1 rxe0; do mkdir -p infiniband/$name/ports/1/hw_counters &&"
           " echo 4: ACTIVE >infiniband/$name/ports/1/state; done &&"
           "for name in efa0 efa1; do echo 5 >infiniband/$name/ports/1/hw_counters/tx_bytes; done");
    Traffic before = traffic_read(folder);
    run_in(folder, "echo 900000 >infiniband/efa0/ports/1/hw_counters/tx_bytes");
    const char *idle = join(traffic_idle(before, 1e6), " ");
    run_in(".", format("rm -r %s", folder));
    assert_string_equal(idle, "efa1:1 eth0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_log_tells_each_gpu_its_own_transport_and_complaint),
        cmocka_unit_test(lists_select_as_their_libraries_do),
        cmocka_unit_test(interfaces_over_rdma_adapters_are_never_called_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
