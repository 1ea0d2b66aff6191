/* Host code may stand in a DSL file. What is reached becomes refusals, and the rest is left out. */
#include <ek.h>
#include <stdlib.h>

static int calls;

__attribute__((unused)) static void never_reached(void) {
}

typedef struct {
    int field : 3;
} bits;

void host(bits *packed) {
    long double wide;
    calls++;
    packed->field = (int)sqrt(2);
    (void)malloc(4);
    goto end;
end:
    switch (0) {
        if (1) {
        case 0: break;
        }
    }
}
