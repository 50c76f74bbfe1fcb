/* How a call is cut into tiles, and how each operand reaches the kernel. */
#ifndef OPGEN_LAYOUT_H
#define OPGEN_LAYOUT_H

#include "call.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))

#define CACHE_LINE 64
#define FEW_ROWS 16 /* enough rows to fill the widest vector */
/* How many rows a kernel adds up in its own type, before they join the float64 sums. With a slice in
 * each lane it takes four times the most, since it first sums the lanes in pairs. */
#define FEWEST_ADDED 16
#define MOST_ADDED 64
/* The least work for a task, in units of og_kernel.cost. It takes a few microseconds, which
 * outweighs handing the task to a thread. */
#define TASK_WORK 65536

typedef struct {
    int direct;       /* the kernel works on the operand's own memory */
    int flat;         /* one stride steps through all loop dimensions */
    int repeats;      /* every run of the innermost loop dimension reads the same memory */
    ptrdiff_t offset; /* of its buffer in a worker's memory */
    ptrdiff_t bytes;  /* of that buffer */
    ptrdiff_t pitch;  /* bytes between the buffer's rows, or columns */
    ptrdiff_t size;   /* elements in a row */
    ptrdiff_t copied; /* bytes of a row, if each tile goes to the operand's copy; else 0 */
} og_access;

typedef struct {
    const og_call *call;
    og_access *slots;
    ptrdiff_t rows;      /* in the whole call */
    ptrdiff_t tile_rows; /* rows that the buffers hold; all rows, if there are no buffers */
    ptrdiff_t longest_tile; /* in rows, so that no stage runs for long without a break */
    ptrdiff_t watched_rows; /* rows between two checks of whether the call should end */
    ptrdiff_t segment;   /* elements of a row in a tile; below the row's length if it is split */
    ptrdiff_t row_size;  /* elements in the largest row */
    int spans_runs;      /* a tile may cross the end of the innermost loop dimension */
    int by_columns;      /* a vector holds one position of neighbouring rows */
    uint64_t halves;     /* these two are as in og_tile */
    int half;
    uint64_t adding;     /* as in og_tile: such a slot has one row, which is stored now and then */
    int is_large;        /* its operands do not stay in the caches */
    ptrdiff_t distance;  /* as in og_tile */
    uint64_t streamed;   /* a bit for each result that bypasses the cache, if aligned */
    int lead;            /* the first of the largest inputs, if any result is streamed */
    ptrdiff_t bytes;     /* of buffers, per worker */
} og_layout;

/* What one row costs, in units of og_kernel.cost. */
static inline double og_row_cost(const og_call *call, ptrdiff_t row_size) {
    const og_kernel *kernel = call->kernel;
    return kernel->flags & OG_LOOPS ? call->scalars[0].real : (double)row_size * kernel->cost;
}

static inline ptrdiff_t og_slice_size(const og_operand *operand) {
    ptrdiff_t size = 1;
    for (int dim = 0; dim < operand->core_ndim; dim++) size *= operand->core_shape[dim];
    return size;
}

/* The elements of an operand, with each that is broadcast counted once. */
static inline ptrdiff_t og_size_of(const og_call *call, const og_operand *operand) {
    ptrdiff_t size = og_slice_size(operand);
    for (int dim = 0; dim < call->ndim; dim++) size *= operand->stride[dim] ? call->shape[dim] : 1;
    return size;
}

static inline int og_adds(const og_layout *layout, int slot) {
    return slot < 64 && layout->adding >> slot & 1;
}

/* Sorts the loop dimensions by stride, and merges those that are contiguous with each other. */
void og_simplify(og_call *call);

/* Fills `layout`, whose `slots` must have room. Returns 0 if no memory could hold the buffers. */
int og_lay_out(og_layout *layout, og_call *call);

/* Has tiles make the copies of the inputs whose rows lie in order, while those are in the cache. */
void og_copy_by_tiles(og_layout *layout);

#endif
