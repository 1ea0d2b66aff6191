/* Loops with clauses left out, labels, and the marks on functions and variables. */
#include <ek.h>

enum { SIDE = 3 };
#define UNTIL(condition) for (; !(condition);)

EK_KERNEL kernel(EK_CONST uint32_t rows, EK_SPEC(SIDE * 2) uint32_t columns, uint32_t n) {
    EK_SHARED float tile[rows][columns][2];
    UNTIL(n) tile[n][1][0] = 0;
    for (n = 1;;)
        break;
    EK_UNROLL for (;; n--) {
        continue;
    }
#pragma unroll 2
    for (int i = 0; n;) {
    }
    do
        ;
    while (n);
    switch (n) {
    case 1 ... 2:
    case SIDE: return;
    default: break;
    }
}

EK_OPERATOR plan(EK_CONST EK_DEFAULT(EK_STORED) ek_basis basis, EK_CONST EK_DEFAULT(-4) int offset) {
    kernel(basis, 1, (uint32_t)offset);
}

EK_CASES(plan, "a=1", "b=2");
