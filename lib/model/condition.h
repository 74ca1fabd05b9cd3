/* A GPU's condition in terms that fit any vendor. The rules read these; a driver's own codes stay
 * beside them in the report. */
#pragma once

#include "model/record.h"

/* clang-format off */
#define RECOVERY_VALUES(V) \
    V(RECOVERY_NONE, "none") V(RECOVERY_RESET, "reset") V(RECOVERY_REBOOT, "reboot") \
    V(RECOVERY_STOP_PEERS, "stop-peer-traffic") V(RECOVERY_DRAIN, "drain-and-reset") V(RECOVERY_OTHER, "other")
#define MEMBERSHIP_VALUES(V) \
    V(FABRIC_NOT_STARTED, "not-started") V(FABRIC_JOINING, "joining") V(FABRIC_JOINED, "joined") \
    V(FABRIC_REFUSED, "failed") V(FABRIC_DEGRADED, "degraded")
/* hot: the driver lowers the clocks. overheated and power-brake: the hardware cuts them. */
#define SLOWDOWN_VALUES(V) \
    V(SLOWDOWN_UNEXPLAINED, "unexplained") V(SLOWDOWN_HOT, "hot") V(SLOWDOWN_OVERHEATED, "overheated") \
    V(SLOWDOWN_POWER_BRAKE, "power-brake")

#define CONDITION_ENUMS(X) \
    X(Recovery, RECOVERY_UNKNOWN, RECOVERY_VALUES) X(FabricMembership, FABRIC_ABSENT, MEMBERSHIP_VALUES) \
    X(Slowdown, SLOWDOWN_NONE, SLOWDOWN_VALUES)
/* clang-format on */

CONDITION_ENUMS(DECLARE_ENUM)

/* Among NVML's clock event reasons. It is no slowdown: a healthy GPU under load has it. */
enum { CLOCK_REASON_POWER_CAP = 0x4 };

struct Gpu;
struct Health;
typedef struct {
    Recovery recovery;
    FabricMembership fabric;
    Slowdown idle_slowdown, loaded_slowdown;
} Condition;

/* From NVML's codes where the GPU has any, since older reports have only those. */
Condition condition_of(const struct Gpu *gpu);
/* Stores the same beside the codes. */
void condition_record(struct Gpu *gpu);
/* What NVML says is wrong with the fabric, in words. */
Texts condition_fabric_faults(const struct Health *health);
