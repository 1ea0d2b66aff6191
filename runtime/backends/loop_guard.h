/* Mesa's lavapipe gives a lane 65,535 trips for all of its loops, and from then on ends each after one trip,
 * in silence. So on that driver every kernel is followed by a loop of two trips, and a lane for which it ends
 * early says so in a buffer of the device's, which is read whenever the host waits. */
#ifndef RUNTIME_BACKENDS_LOOP_GUARD_H
#define RUNTIME_BACKENDS_LOOP_GUARD_H

#include "runtime/backend.h"

enum { EKRT_LAVAPIPE_LOOP_TRIPS = 65535 };

/* The buffer. The loop reads its count from it, so that no compiler can unroll it. */
typedef struct {
    uint32_t trips, stopped;
} ekrt_loop_guard;

static const ekrt_loop_guard ekrt_fresh_loop_guard = {.trips = 2};

static inline bool ekrt_guards_loops(const ekrt_device *device) {
    return device->info.max_loop_trips == EKRT_LAVAPIPE_LOOP_TRIPS;
}

static inline ekrt_status ekrt_loops_were_stopped(void) {
    return EKRT_FAIL(
        EKRT_UNSUPPORTED,
        "a kernel that was launched since the last wait passed this device's limit of %d loop trips "
        "for a lane, so its results are wrong; share its work among more lanes, or use another device",
        EKRT_LAVAPIPE_LOOP_TRIPS);
}

#endif
