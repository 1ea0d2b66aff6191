/* <assert.h> as ekgen reads it. Only the native build checks an assert. */
#ifndef EK_ASSERT_H
#define EK_ASSERT_H

#define assert(condition) ((void)sizeof(!(condition)))
#define static_assert _Static_assert

#endif
