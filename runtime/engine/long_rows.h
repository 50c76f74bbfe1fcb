/* Rows that are cut into segments, whose partial totals are then joined. */
#ifndef OPGEN_LONG_ROWS_H
#define OPGEN_LONG_ROWS_H

#include "tiles.h"

#define PARTIAL_BYTES ((ptrdiff_t)sizeof(og_scaled)) /* no partial total is larger */

/* Runs one row, with its segments on so many `threads`. `index` is the calling worker's. */
void og_run_long_row(job *job, ptrdiff_t row, int index, int threads);

/* The same on one thread, as a task of the pool. */
void og_run_long_row_alone(void *job, ptrdiff_t row, int index);

#endif
