/* Switching stacks. swapcontext makes a system call each time, and a kernel may switch at every shuffle.
 * A suspended fiber is its stack pointer, with the registers that a call preserves on top. */
#include "runner.h"

#include <string.h>

#if defined(__APPLE__)
#define SWITCH "_fiber_switch"
#else
#define SWITCH "fiber_switch"
#endif

#if defined(__x86_64__)
/* The word above the return address aligns the stack as a call would. */
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
#define SWITCH_BODY                                                                                          \
    "push %rbp\n push %rbx\n push %r12\n push %r13\n push %r14\n push %r15\n"                                \
    "mov %rsp, (%rdi)\n mov %rsi, %rsp\n"                                                                    \
    "pop %r15\n pop %r14\n pop %r13\n pop %r12\n pop %rbx\n pop %rbp\n ret\n"
#elif defined(__aarch64__)
enum { FRAME_WORDS = 20, RETURN_WORD = 1 };
#define EACH_PAIR(op)                                                                                        \
    op " x29, x30, [sp]\n" op " x19, x20, [sp, 16]\n" op " x21, x22, [sp, 32]\n" op                          \
       " x23, x24, [sp, 48]\n" op " x25, x26, [sp, 64]\n" op " x27, x28, [sp, 80]\n" op                      \
       " d8, d9, [sp, 96]\n" op " d10, d11, [sp, 112]\n" op " d12, d13, [sp, 128]\n" op                      \
       " d14, d15, [sp, 144]\n"
#define SAVE "sub sp, sp, 160\n" EACH_PAIR("stp")
#define RESTORE EACH_PAIR("ldp") "add sp, sp, 160\n"
#define SWITCH_BODY SAVE "mov x2, sp\n str x2, [x0]\n mov sp, x1\n" RESTORE "ret\n"
#else
#error "the emulator runs on x86-64 and AArch64"
#endif

__asm__(".text\n.p2align 4\n.globl " SWITCH "\n" SWITCH ":\n" SWITCH_BODY);

void *fiber_create(char *top, void (*start)(void)) {
    char *frame = memset(top - FRAME_WORDS * sizeof start, 0, FRAME_WORDS * sizeof start);
    memcpy(frame + RETURN_WORD * sizeof start, &start, sizeof start);
    return frame;
}
