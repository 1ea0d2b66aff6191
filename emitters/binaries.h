/* A bundle's bin/ directory: what the installed tools make of its text. */
#ifndef EMITTERS_BINARIES_H
#define EMITTERS_BINARIES_H

#include "emitters/bundle.h"

typedef struct {
    /* Unless null, called as steps finish, from one thread at a time. */
    void (*progress)(const bundle *b, uint32_t done, uint32_t total);
    bool for_this_machine; /* leaves out PTX, which serves only where there is no NVRTC to build it */
    const char *note;      /* on return: what was left out and why, or null */
    const char *error;     /* on failure */
} binaries_report;

/* Fills a finished bundle's `binaries`, on every processor and through the disk cache. */
bool binaries_build(bundle *b, binaries_report *report);

#endif
