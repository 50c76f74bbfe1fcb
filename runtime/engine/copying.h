/* A copy of contiguous memory that threads share. */
#ifndef OPGEN_COPYING_H
#define OPGEN_COPYING_H

#include "watch.h"

void og_copy(char *to, const char *source, ptrdiff_t size, int threads, og_watch *watch);

#endif
