/* Results that are summed over the loop dimensions which they lack, as the gradient of a
 * broadcast argument is. They are never written out at the size of the whole loop. */
#ifndef OPGEN_SUMMING_H
#define OPGEN_SUMMING_H

#include "engine.h"

/* Like og_execute, for a call with `summed` operands. Those are dense arrays of floats. */
void og_execute_summing(og_call *call);

/* Adds float32 or float64 values to float64 sums, whose stride may be 0. */
void og_accumulate(og_run sums, og_run values, ptrdiff_t count);

#endif
