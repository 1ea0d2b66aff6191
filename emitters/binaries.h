/* A bundle's bin/ directory: what the installed tools make of its text. */
#ifndef EMITTERS_BINARIES_H
#define EMITTERS_BINARIES_H

#include "emitters/bundle.h"

typedef enum {
    BINARIES_TO_SHIP,
    BINARIES_TO_TEST, /* on this machine, so without PTX, which serves only where there is no NVRTC */
    BINARIES_TO_RUN   /* likewise, and without the native builds that only the tester uses */
} binaries_purpose;

typedef struct {
    /* Unless null, called as steps finish, from one thread at a time. */
    void (*progress)(const bundle *b, uint32_t done, uint32_t total);
    binaries_purpose purpose;
    const char *note;  /* on return: what was left out and why, or null */
    const char *error; /* on failure */
} binaries_report;

/* Fills a finished bundle's `binaries`, on every processor and through the disk cache. */
bool binaries_build(bundle *b, binaries_report *report);

#endif
