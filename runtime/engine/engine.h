/* Runs a kernel over whole arrays: tiles, conversions and threads. Needs no GIL. */
#ifndef OPGEN_ENGINE_H
#define OPGEN_ENGINE_H

#include "call.h"

/* Runs the call, and reorders its loop dimensions in doing so. Its watch gets the outcome, which
 * may also be OG_OUT_OF_MEMORY. */
void og_execute(og_call *call);

#endif
