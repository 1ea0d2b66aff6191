/* <stdio.h> as ekgen reads it. All of it but printf is for host code. */
#ifndef EK_STDIO_H
#define EK_STDIO_H

#include <stddef.h>

typedef struct ek_file_ FILE;

extern FILE *stdout, *stderr;

int printf(const char *format, ...);
int fprintf(FILE *file, const char *format, ...);
int snprintf(char *to, size_t bytes, const char *format, ...);
int puts(const char *string);
int fputs(const char *string, FILE *file);
FILE *fopen(const char *path, const char *mode);
size_t fread(void *to, size_t bytes, size_t count, FILE *file);
size_t fwrite(const void *from, size_t bytes, size_t count, FILE *file);
int fclose(FILE *file);

#endif
