/* What the tester does differently for an ABI's entry point, which takes only some calls of its operator. */
#ifndef REFERENCE_ENTRY_POINT_H
#define REFERENCE_ENTRY_POINT_H

#include "reference/tester.h"

/* As tester_run_fixture. A call that is too much for one dispatch is run a query or a block at a time. */
void entry_point_run_fixture(tester *t, site where, const char *instance, const fixture_case *c);

#endif
