/* Drift, on simulated months of a fleet. */
#include "unit.h"

#include "../tools/simulate.h"
#include "history/history.h"
#include "util/clock.h"

/* Changes one GPU; `share` runs from 0 on the first day to 1 on the last. */
typedef void Ageing(Gpu *gpu, double share);

/* Only the first GPU of the first node ages. */
static History history_of(size_t nodes, size_t reports, size_t days_apart, Ageing *age)
{
    History history;
    const char *error;
    assert_true(history_open(&history, NEW(Settings), &error));
    for (size_t i = 0; i < nodes * reports; i++) {
        memory_mark();
        size_t nth = i / nodes;
        Snapshot *report = simulate_day(i % nodes, nth * days_apart);
        if (age && i % nodes == 0)
            age(report->nodes.at[0]->gpus.at[0], (double)nth / (double)(reports - 1));
        VisitList visits = {0};
        assert_true(visits_of(report, &visits, &error));
        assert_true(spool_add(history.spool, visits.at[0], &error));
        memory_rewind();
    }
    assert_true(history_finish(&history, &error));
    return history;
}

/* The figures that warn, all of which must be those of the GPU that ages. */
static const char *warnings(History history)
{
    Texts keys = {0};
    EACH (change, history.changes) {
        if (change->kind != CHANGE_DRIFT || change->severity == SEVERITY_NOTE)
            continue;
        assert_string_equal(change->part->known.serial, "1650000000000");
        APPEND(keys, change->what);
    }
    return join(keys, " ");
}

#define AGEING(name, ...) \
    static void name(Gpu *gpu, double share) \
    { \
        gpu->busy = false; \
        gpu->measured.read_gbps = 3160; \
        __VA_ARGS__; \
    }
AGEING(slows, gpu->measured.read_gbps *= 1 - 0.09 * share)
AGEING(slows_a_little, gpu->measured.read_gbps *= 1 - 0.04 * share)
AGEING(drops, gpu->measured.read_gbps *= share > 0.9 ? 0.95 : 1)
AGEING(has_one_bad_day, gpu->measured.read_gbps *= share == 1 ? 0.8 : 1)
AGEING(is_disturbed, gpu->measured.read_gbps *= (gpu->measured.disturbed = share > 0.5) ? 0.5 : 1)
AGEING(wavers, gpu->measured.read_gbps *= (long long)(share * 59.5) % 2 ? 0.95 : 1)
AGEING(has_a_warm_summer, gpu->deep.bf16_tflops = 800 * (1 - 0.05 * share))
AGEING(loses_its_cooling, gpu->deep.bf16_tflops = 800 * (1 - 0.15 * share))
AGEING(loses_its_link, gpu->measured.d2h_gbps = share > 0.5 ? 30 : 54)
AGEING(remaps_a_row, gpu->health.rows_remapped = share > 0.5)
AGEING(remaps, gpu->health.rows_remapped = (long long)(100 * share))
AGEING(corrects_ever_more,
       gpu->health.lifetime_ecc_corrected = (long long)(share > 0.8 ? 20000 * (share - 0.8) : 0))
AGEING(corrects_steadily, gpu->health.lifetime_ecc_corrected = (long long)(1500 * share))

static void a_healthy_fleet_with_neighbours_and_reboots_has_no_changes_that_warn(void **state)
{
    static const size_t lengths[] = {2, 3, 6, 10, 12, 30, 60};
    simulate_seed(1);
    for (size_t i = 0; i < COUNT_OF(lengths); i++) {
        History history = history_of(50, lengths[i], 180 / lengths[i], NULL);
        assert_int_equal(history.parts.count, 400);
        EACH (change, history.changes)
            if (change->severity > SEVERITY_NOTE || change->kind != CHANGE_DRIFT)
                assert_string_equal(format("%zu reports: %s", lengths[i], change->text), "");
    }
}

static void a_slow_fall_is_named_from_two_reports_up(void **state)
{
    simulate_seed(2);
    for (size_t reports = 2; reports <= 150; reports += 1 + reports / 2)
        assert_string_equal(warnings(history_of(1, reports, 150 / reports, slows)), "read_gbps");
}

static void wear_warns_and_what_a_healthy_gpu_does_does_not(void **state)
{
    static const struct {
        Ageing *age;
        const char *warns;
    } cases[] = {{slows_a_little, "read_gbps"},
                 {drops, "read_gbps"},
                 {has_one_bad_day, ""},
                 {is_disturbed, ""},
                 {wavers, ""},
                 {has_a_warm_summer, ""},
                 {loses_its_cooling, "bf16_tflops"},
                 {loses_its_link, "d2h_gbps"},
                 {remaps_a_row, ""},
                 {remaps, "rows_remapped"},
                 {corrects_ever_more, "lifetime_ecc_corrected"},
                 {corrects_steadily, ""}};
    simulate_seed(3);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(warnings(history_of(1, 60, 3, cases[i].age)), cases[i].warns);
}

static void times_are_read_as_iso_8601(void **state)
{
    assert_string_equal(time_text(time_parse("2027-03-01T01:30:00.250+02:00")),
                        "2027-02-28T23:30:00Z");
    assert_string_equal(time_text(time_parse("2027-03-01")), "2027-03-01T00:00:00Z");
    Texts wrong =
        split("01/02/2027,2027-03-01T,2027-03-01T10:00:00 CET,1969-01-01,2200-01-01", ",");
    EACH (text, wrong)
        assert_true(time_parse(text) < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_healthy_fleet_with_neighbours_and_reboots_has_no_changes_that_warn),
        cmocka_unit_test(a_slow_fall_is_named_from_two_reports_up),
        cmocka_unit_test(wear_warns_and_what_a_healthy_gpu_does_does_not),
        cmocka_unit_test(times_are_read_as_iso_8601),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
