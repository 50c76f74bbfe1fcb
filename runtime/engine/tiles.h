/* A running call, and what each of its threads does with a tile. */
#ifndef OPGEN_TILES_H
#define OPGEN_TILES_H

#include "layout.h"

/* What a slot's buffer holds, so that a broadcast operand is gathered only once. */
typedef struct {
    const char *source;
    ptrdiff_t rows;
} holding;

typedef struct {
    char **data;
    ptrdiff_t *step;
    uintptr_t *ahead;
    ptrdiff_t *ahead_step;
    holding *held;
    char *buffers;
    char *partials; /* partial totals of a long row: per total, one for each segment */
} worker;

typedef struct {
    og_layout layout;
    char *memory;
    ptrdiff_t worker_bytes, header_bytes;
    ptrdiff_t task_rows, segments;
    int workers;
    int own_threads; /* those that a kernel may use inside a slice */
} job;

worker og_worker_at(const job *job, int index);

/* `rows` rows, from element `start` of each. Its slots are still to be loaded. */
og_tile og_tile_of(const job *job, const worker *self, ptrdiff_t rows, ptrdiff_t start);

/* Points a slot at the tile that starts at `row`, in its array or in a buffer that it fills. */
void og_load(const job *job, const worker *self, int slot, ptrdiff_t row, og_tile *tile);
void og_store(const job *job, const worker *self, int slot, ptrdiff_t row, const og_tile *tile);

/* False if that ends the call. */
int og_run_stage(job *job, int stage, const og_tile *tile);
void og_end_streams(const job *job);

/* A task of the pool: all the tiles of some rows. */
void og_run_tiles(void *context, ptrdiff_t task, int index);

#endif
