/* A stand-in for CUDA's driver, which enforces the API's rules and records launches but runs nothing. */
#ifndef TESTS_RUNTIME_MOCK_CUDA_H
#define TESTS_RUNTIME_MOCK_CUDA_H

#include <stdbool.h>
#include <stdint.h>

enum {
    MOCK_SHARED_BYTES = 232448,
    MOCK_STATIC_BYTES = 1024,
    MOCK_LAUNCH_MICROSECONDS = 2000,
    MOCK_LAUNCHES = 8
};

typedef struct {
    char kernel[64];
    bool from_ptx, starts_early;
    int built_for; /* 90 for sm_90 */
    unsigned grid[3], lanes[3], shared_bytes;
    int opted_in_bytes;
    void *stream;
    uint64_t pointers[3]; /* the kernels of probe.c have three, and then at least two scalars */
    uint32_t scalars[2];
} mock_launch;

typedef struct {
    /* Set by tests. */
    int failing_call;  /* counted among the calls that may fail; 0 for none */
    bool stays_failed; /* all later ones fail too, as when the device is lost */
    int major;         /* of the device's architecture; 0 for 9 */
    int max_lanes;     /* of any kernel; 0 for 1024 */

    int calls;
    int slow_calls;    /* those that allocate, load or wait */
    int live;          /* objects and context references */
    int context_depth; /* of the stack of current contexts */
    int misuses;
    int graph_launches;
    int early_launches; /* those that were captured too */
    int launch_count;
    mock_launch launches[MOCK_LAUNCHES]; /* the first ones */
} mock_state;

extern mock_state mock_cuda;

#endif
