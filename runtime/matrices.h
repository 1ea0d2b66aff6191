/* Finds the order in which a device's lanes hold the elements of a matrix, by running a bundle's probe. */
#ifndef RUNTIME_MATRICES_H
#define RUNTIME_MATRICES_H

#include "runtime/backend.h"

/* Sets the device's matrix order, or takes its matrices away with the reason. It waits for the device. After
 * an error the device still needs the probe. */
ekrt_status ekrt_probe_matrices(ekrt_device *device, const ekrt_bundle *bundle);

#endif
