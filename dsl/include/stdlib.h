/* <stdlib.h> as ekgen reads it. Kernels may call abs; the rest is for host code. */
#ifndef EK_STDLIB_H
#define EK_STDLIB_H

#include <stddef.h>

int abs(int x);

long labs(long x);
void *malloc(size_t bytes);
void *calloc(size_t count, size_t bytes);
void *realloc(void *memory, size_t bytes);
void free(void *memory);
void qsort(void *items, size_t count, size_t bytes, int (*compare)(const void *, const void *));
int rand(void);
void srand(unsigned seed);
char *getenv(const char *name);
_Noreturn void abort(void);
_Noreturn void exit(int status);

#define RAND_MAX 2147483647
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1

/* The host's <stdlib.h> brings these along. */
#define __LITTLE_ENDIAN __ORDER_LITTLE_ENDIAN__
#define __BIG_ENDIAN __ORDER_BIG_ENDIAN__
#define __BYTE_ORDER __BYTE_ORDER__
#define LITTLE_ENDIAN __LITTLE_ENDIAN
#define BIG_ENDIAN __BIG_ENDIAN
#define BYTE_ORDER __BYTE_ORDER

#endif
