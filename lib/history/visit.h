/* What the history keeps of one node in one report. These hold no pointer, so they can wait on
 * disk; texts are cut to fit, and are empty where they are not known. */
#pragma once

#include "history/series.h"
#include "model/policy.h"

enum { PLACE_BYTES = 48, WORD_BYTES = 48, FACT_BYTES = 256 };

/* A bit for each CheckId that was made in full. */
typedef uint64_t Checks;
_Static_assert(CHECK_COUNT <= 64, "a check is a bit of Checks");

/* unseen: a GPU that is on the bus, and that this run could not look at. */
typedef enum { PART_GPU, PART_PORT, PART_UNSEEN } PartKind;

typedef struct {
    PartKind kind;
    int index, power_limit_watts, ecc_mode;
    char place[PLACE_BYTES]; /* the PCI address, or the name of a port */
    char uuid[WORD_BYTES], serial[WORD_BYTES], model[WORD_BYTES], firmware[WORD_BYTES];
    Checks checks;
    double figures[FOLLOWED_COUNT];
} Sample;

typedef struct {
    ReasonId reason;
    CheckId retest;
    Severity severity;
    bool explained;          /* by another fault, or only carried over from an earlier report */
    char place[PLACE_BYTES]; /* empty for the node */
    char fact[FACT_BYTES];
} Symptom;

typedef struct {
    double time, report_time; /* in seconds since 1970; a merged report is later than its nodes */
    char host[256], driver[WORD_BYTES], amdgpu[WORD_BYTES];
    Checks checks;
    bool whole; /* a GPU that has no sample is not in the node */
    size_t sample_count, symptom_count;
    Sample samples[]; /* and after them the symptoms */
} Visit;
typedef LIST(Visit) VisitList;

size_t visit_bytes(const Visit *visit);
const Symptom *visit_symptoms(const Visit *visit);
/* Judges the report. False if a node has no usable time. */
bool visits_of(Snapshot *report, VisitList *visits, const char **error);

#define SET_TEXT(array, text) snprintf(array, sizeof(array), "%s", either(text, ""))
