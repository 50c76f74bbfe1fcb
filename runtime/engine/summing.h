/* Results that are summed over the loop dimensions which they lack, as the gradient of a
 * broadcast argument is. They are never written out at the size of the whole loop. */
#ifndef OPGEN_SUMMING_H
#define OPGEN_SUMMING_H

#include "call.h"

/* Like og_execute, for a call with `summed` operands. Those are dense arrays of floats. */
void og_execute_summing(og_call *call);

#endif
