/* Designators, braces left out, strings, unions and anonymous members. */
#include <ek.h>

typedef struct {
    int a;
    union {
        int whole;
        struct {
            char low, high;
        };
    };
    struct {
        short x[2];
        char name[4];
    } rows[2];
} record;

static const record elided = {1, 2, 3, 4, "ab", {{5}}};
static const record designated = {.high = 1, 2, .rows[1].x[1] = 3, "c\0\377"};
static const int grid[][2] = {[1] = 7, 8, 9, [0][1] = 6};
static const char braced[] = {"hi"};

int use(void) {
    const record copies[2] = {elided, designated.a};
    return copies[0].high + grid[0][0] + braced[0];
}
