/* <stdalign.h> as ekgen reads it. */
#ifndef EK_STDALIGN_H
#define EK_STDALIGN_H

#define alignas _Alignas
#define alignof _Alignof

#endif
