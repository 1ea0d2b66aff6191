/* The ekgen language: ordinary C, plus what this header declares. docs/language.md is its manual.
 *
 * Two compilers read a DSL file. ekgen defines EK_COMPILER and turns kernels into code for each
 * target. The host compiler builds the same formats natively, for the tester's oracle. */
#ifndef EK_H
#define EK_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef EK_COMPILER
#define EK_MARK_(what) __attribute__((annotate("ek." what)))
#else
#define EK_MARK_(what)
#endif
#define EK_TEXT_(x) #x
#define EK_JOIN_(a, b) EK_JOIN_EXPANDED_(a, b)
#define EK_JOIN_EXPANDED_(a, b) a##b

#include "ek/format.h"
#include "ek/kernel.h"
#include "ek/plan.h"
#include "ek/scalars.h"

#endif
