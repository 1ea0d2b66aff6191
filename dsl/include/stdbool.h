/* <stdbool.h> as ekgen reads it. */
#ifndef EK_STDBOOL_H
#define EK_STDBOOL_H

#define bool _Bool
#define true 1
#define false 0

#endif
