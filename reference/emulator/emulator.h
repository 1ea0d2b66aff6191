/* The emulator: a device that runs a bundle's CUDA, HIP or Metal text on the CPU, and checks it as no GPU
 * does. docs/platforms.md says what it finds. Only the tester links it; to the rest of libekrt it is a back
 * end.
 *
 *   device.c     turns each launch into a job for the runner, and the runner's fault into an error
 *   toolchain.c  builds the runner, and each kernel against include/ after one rewrite (rewrite.c)
 *   runner/      a program of its own, so that a kernel's crash is only a failed case */
#ifndef REFERENCE_EMULATOR_H
#define REFERENCE_EMULATOR_H

#include "runtime/ekrt.h"

bool emulator_has_target(const char *target);
/* As ekrt_device_open. A kernel's fault makes ekrt_launch fail with EKRT_DEVICE_ERROR. */
ekrt_status emulator_open(const char *target, ekrt_device **device);
bool device_is_emulated(const ekrt_device *device);

#endif
