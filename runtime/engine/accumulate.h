/* Adds values to sums of a wider type. */
#ifndef OPGEN_ACCUMULATE_H
#define OPGEN_ACCUMULATE_H

#include "convert.h"

/* Adds float32 or float64 values to float64 sums, whose stride may be 0. */
void og_accumulate(og_run sums, og_run values, ptrdiff_t count);

#endif
