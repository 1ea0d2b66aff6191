/* The time, for measuring intervals. */
#ifndef SUPPORT_CLOCK_H
#define SUPPORT_CLOCK_H

/* Since some moment in the past; it never goes back. */
double clock_seconds(void);

#endif
