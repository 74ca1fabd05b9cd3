/* The search for the guilty part, on simulated fabrics. SEARCH_RUNS sets the number of runs. */
#include "unit.h"

#include <math.h>

#include "../tools/simulate.h"
#include "check/check.h"
#include "fat_tree.h"
#include "search/search.h"

enum { NODES = 1024, FEW_NODES = 4 * NODES_PER_LEAF, USUAL_RUNS = 6, MORE_OF_FEW = 20 };

static size_t runs_at(size_t nodes)
{
    long long asked = parse_count(getenv("SEARCH_RUNS"));
    return asked > 0 ? (size_t)asked : USUAL_RUNS * (nodes < NODES ? MORE_OF_FEW : 1);
}

static FabricFault random_fault(size_t nodes)
{
    static const FaultPlace places[] = {AT_PORT, AT_PORT,    AT_PORT,    AT_PORT, AT_NODE,
                                        AT_NODE, AT_UPLINKS, AT_UPLINKS, AT_LEAF, AT_RAIL};
    FabricFault fault = {places[simulate_below(COUNT_OF(places))], simulate_below(nodes),
                         simulate_below(RAILS)};
    fault.share = simulate_below(2) ? simulate_between(0.02, 0.35) : 0;
    fault.one_way = fault.place <= AT_NODE && fault.share > 0 && simulate_below(2);
    fault.drops_large = fault.place == AT_PORT && fault.share <= 0 && !simulate_below(3);
    return fault;
}

/* One fault can hide another on the same path, so they are kept apart; they may be neighbours. */
static bool overlap(const FabricFault *a, const FabricFault *b)
{
    return fault_covers(a, b->node, b->place == AT_NODE ? a->rail : b->rail) ||
           fault_covers(b, a->node, a->place == AT_NODE ? b->rail : a->rail);
}

static FatTree faulty_tree(size_t nodes)
{
    FatTree tree = {nodes, simulate_below(2)};
    for (size_t wanted = 1 + simulate_below(COUNT_OF(tree.faults)); tree.fault_count < wanted;) {
        FabricFault *fault = &tree.faults[tree.fault_count];
        *fault = random_fault(nodes);
        bool apart = true;
        for (const FabricFault *other = tree.faults; other < fault; other++)
            apart &= !overlap(fault, other);
        tree.fault_count += apart;
    }
    return tree;
}

static const char *reason_for(const FabricFault *fault)
{
    static const char *const parts[] = {"adapter", "node", "groups", "switch", "rail"};
    return format("rail-%s.%s", fault->share > 0 ? "slow" : "dead",
                  fault->drops_large ? "mtu" : parts[fault->place]);
}

static bool mentions(const Finding *finding, const char *pattern)
{
    EACH (line, finding->evidence)
        if (matches(line, pattern))
            return true;
    return false;
}

static bool is_named(const FatTree *tree, const FabricFault *fault, const Verdict *verdict)
{
    const char *rail = format("*mlx5_%zu:1*", fault->rail),
               *leaf = format("*switch leaf%zu,*", fault->node / NODES_PER_LEAF);
    bool has_switch = tree->topology && (fault->place == AT_UPLINKS || fault->place == AT_LEAF);
    EACH (finding, verdict->findings)
        if (same(finding->reason->name, reason_for(fault)))
            return texts_contain(finding->nodes, fat_tree_host(fault->node)) &&
                   (fault->place == AT_NODE || mentions(finding, rail)) &&
                   (!has_switch || mentions(finding, leaf));
    return false;
}

/* Each fault has its finding, and each node in a finding has that fault. */
static bool is_exact(const FatTree *tree, const Verdict *verdict)
{
    const FabricFault *end = tree->faults + tree->fault_count;
    for (const FabricFault *fault = tree->faults; fault < end; fault++)
        if (!is_named(tree, fault, verdict))
            return false;
    EACH (finding, verdict->findings) {
        EACH (host, finding->nodes) {
            bool due = false;
            for (const FabricFault *fault = tree->faults; fault < end; fault++)
                due |=
                    fault_covers(fault, (size_t)parse_count(host + strlen("gpu")), fault->rail) &&
                    same(finding->reason->name, reason_for(fault));
            if (!due)
                return false;
        }
    }
    return true;
}

static void describe(size_t seed, const FatTree *tree, const Verdict *verdict)
{
    print_message("seed %zu, %s a topology:\n", seed, tree->topology ? "with" : "without");
    for (const FabricFault *fault = tree->faults; fault < tree->faults + tree->fault_count; fault++)
        print_message("  planted %s at node %zu, rail %zu, with %.2f left\n", reason_for(fault),
                      fault->node, fault->rail, fault->share);
    EACH (finding, verdict->findings)
        print_message("  found %s on %zu: %.200s\n", finding->reason->name, finding->nodes.count,
                      join(finding->evidence, "; "));
}

static void no_healthy_node_is_drained(const FatTree *tree, const Verdict *verdict)
{
    EACH (host, verdict->faulty_nodes) {
        bool guilty = false;
        for (const FabricFault *fault = tree->faults; fault < tree->faults + tree->fault_count;
             fault++)
            guilty |= fault->place <= AT_NODE && same(host, fat_tree_host(fault->node));
        assert_true(guilty);
    }
}

static void test_trees(size_t nodes, bool faulty)
{
    size_t runs = runs_at(nodes), exact = 0, most_rounds = 0, rounds;
    for (size_t seed = 0; seed < runs; seed++) {
        simulate_seed(text_hash(format("%zu %d", seed, faulty)));
        FatTree tree = faulty ? faulty_tree(nodes) : (FatTree){nodes, seed % 2};
        Verdict verdict = check_snapshot(fat_tree_test(&tree, &rounds));
        if (is_exact(&tree, &verdict))
            exact++;
        else
            describe(seed, &tree, &verdict);
        no_healthy_node_is_drained(&tree, &verdict);
        most_rounds = rounds > most_rounds ? rounds : most_rounds;
        release_all();
    }
    print_message("%zu nodes: %zu of %zu exact, in at most %zu rounds\n", nodes, exact, runs,
                  most_rounds);
    assert_true(100 * exact >= (faulty ? 99 : 100) * runs);
    assert_true(most_rounds <= RING_ROUNDS + 2 * log2((double)nodes));
}

static void nothing_is_found_on_a_healthy_fabric(void **state)
{
    test_trees(FEW_NODES, false);
    test_trees(NODES, false);
}

static void up_to_three_faults_are_named_exactly(void **state)
{
    test_trees(FEW_NODES, true);
    test_trees(NODES, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_found_on_a_healthy_fabric),
        cmocka_unit_test(up_to_three_faults_are_named_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
