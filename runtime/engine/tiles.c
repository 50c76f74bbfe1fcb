/* Loads, computes and stores the tiles of a call. */
#include "tiles.h"

#include <string.h>

#include "pool.h"
#include "recycle.h"
#include "transfer.h"

#define BYTES_AHEAD 2048
#define COLUMNS_AHEAD 6

worker og_worker_at(const job *job, int index) {
    int slots = job->layout.call->kernel->slot_count;
    char *memory = job->memory + index * job->worker_bytes;
    worker self = {.data = (char **)memory, .buffers = memory + job->header_bytes};
    self.step = (ptrdiff_t *)(self.data + slots);
    self.ahead = (uintptr_t *)(self.step + slots);
    self.ahead_step = (ptrdiff_t *)(self.ahead + slots);
    self.held = (holding *)(self.ahead_step + slots);
    self.partials = self.buffers + job->layout.bytes;
    return self;
}

og_tile og_tile_of(const job *job, const worker *self, ptrdiff_t rows, ptrdiff_t start) {
    const og_call *call = job->layout.call;
    ptrdiff_t length = MIN(job->layout.segment, call->length - start);
    return (og_tile){rows, start, length, self->data, self->step, call->scalars,
                     self->ahead, self->ahead_step, job->layout.adding,
                     call->kernel->flags & OG_LOOPS ? job->layout.streamed : 0,
                     job->segments > 1, og_goes_on, call->watch,
                     job->own_threads, og_parallel, og_report, og_python.fail,
                     og_allocate, og_release, job->layout.distance,
                     job->layout.halves, job->layout.half};
}

/* Says what the kernel should prefetch for an operand whose tile starts at `source`. */
static void look_ahead(const job *job, const worker *self, int slot, const char *source,
                       const og_tile *tile) {
    const og_layout *layout = &job->layout;
    const og_operand *operand = &layout->call->operands[slot];
    ptrdiff_t row_step = operand->stride[layout->call->ndim - 1], along = operand->core_stride[0];
    ptrdiff_t distance = tile->rows * row_step, step = row_step;
    if (operand->core_ndim == 0) distance = layout->slots[slot].direct ? BYTES_AHEAD : distance;
    else if (job->segments > 1) distance = tile->length * along;
    else if (layout->by_columns && layout->slots[slot].direct)
        distance = COLUMNS_AHEAD * along, step = along;
    else if (layout->by_columns) step = tile->rows * along; /* the next tile, front to back */
    self->ahead[slot] = (uintptr_t)source + distance;
    self->ahead_step[slot] = step;
}

/* Lets the kernel stream a result (store it past the cache) if it is aligned. A streamed cache line
 * must not be prefetched, so the slot prefetches an input's lines instead. */
static void stream(const worker *self, int slot, int input, int has_rows, og_tile *tile) {
    if (((uintptr_t)self->data[slot] | (has_rows ? self->step[slot] : 0)) % CACHE_LINE) return;
    tile->streaming |= (uint64_t)1 << slot;
    self->ahead[slot] = self->ahead[input];
    self->ahead_step[slot] = self->ahead_step[input];
}

void og_load(const job *job, const worker *self, int slot, ptrdiff_t row, og_tile *tile) {
    const og_layout *layout = &job->layout;
    const og_call *call = layout->call;
    const og_access *access = &layout->slots[slot];
    self->data[slot] = self->buffers + access->offset;
    self->step[slot] = access->pitch;
    /* By default, prefetch the buffer itself. That is useless, but cheaper than a test in the
     * kernel's loop. */
    self->ahead[slot] = (uintptr_t)self->data[slot];
    self->ahead_step[slot] = self->step[slot];
    if (slot >= call->operand_count) return;
    if (!call->operands[slot].data) {
        /* A kernel with loops skips a result that is not wanted, and needs no room for it. */
        if (call->kernel->flags & OG_LOOPS) self->data[slot] = NULL, self->step[slot] = 0;
        return;
    }

    const og_operand *operand = &call->operands[slot];
    char *source = og_row_address(call, operand, row);
    int role = call->kernel->slots[slot].role;
    if (operand->core_ndim == 1) source += tile->start * operand->core_stride[0];
    if (layout->is_large) look_ahead(job, self, slot, source, tile);
    if (access->direct) {
        self->data[slot] = source;
        int in_columns = layout->by_columns && operand->core_ndim == 1;
        self->step[slot] = in_columns ? operand->core_stride[0] : operand->stride[call->ndim - 1];
        if (!layout->is_large) {
            self->ahead[slot] = (uintptr_t)source;
            self->ahead_step[slot] = self->step[slot];
        } else if (slot < 64 && layout->streamed >> slot & 1) {
            stream(self, slot, layout->lead, operand->core_ndim, tile);
        }
    } else if (role & OG_INPUT) {
        holding *held = &self->held[slot];
        /* The address alone identifies the values only if the tile's shape in memory is fixed. */
        int regular = role == OG_INPUT && job->segments == 1 &&
                      (!layout->spans_runs || access->flat || access->repeats);
        if (regular && held->source == source && held->rows >= tile->rows) return;
        og_transfer(layout, slot, self->data[slot], row, tile, 0);
        *held = (holding){source, tile->rows};
    }
    /* A cython body's results start as zeros, and so do the sums that a kernel with loops adds to. */
    int flags = call->kernel->flags;
    int starts_as_zeros = flags & OG_LOOPS ? operand->summed : flags & OG_WHOLE_SLICES;
    ptrdiff_t bytes = access->size * og_type_size[call->kernel->slots[slot].type];
    if (og_adds(layout, slot)) {
        if (self->held[slot].rows == 0) memset(self->data[slot], 0, bytes);
    } else if (role == OG_OUTPUT && starts_as_zeros) {
        if (self->step[slot] == bytes) memset(self->data[slot], 0, bytes * tile->rows);
        else
            for (ptrdiff_t i = 0; i < tile->rows; i++)
                memset(self->data[slot] + i * self->step[slot], 0, bytes);
    }
}

void og_store(const job *job, const worker *self, int slot, ptrdiff_t row,
              const og_tile *tile) {
    const og_layout *layout = &job->layout;
    if ((layout->call->kernel->slots[slot].role & OG_OUTPUT) && !layout->slots[slot].direct &&
        layout->call->operands[slot].data)
        og_transfer(layout, slot, self->data[slot], row, tile, 1);
}

int og_run_stage(job *job, int stage, const og_tile *tile) {
    const og_kernel *kernel = job->layout.call->kernel;
    const og_stage *about = &kernel->stages[stage + (tile->halves ? kernel->stage_count : 0)];
    int by_columns = job->layout.by_columns && about->kind != OG_MAP;
    const char *outcome = (by_columns ? about->run_columns : about->run)(tile);
    return outcome == OG_DONE || og_report(tile->watch, outcome);
}

/* Fences the streamed stores, which could otherwise be seen after the task is marked done. */
void og_end_streams(const job *job) {
#if defined(__x86_64__)
    if (job->layout.streamed) __builtin_ia32_sfence();
#endif
}

/* Whether the row of a sum can take further rows, from `next` on, before it is stored. A large one
 * takes many, since storing it could otherwise cost more than they do. */
static int takes_more(const og_layout *layout, int slot, ptrdiff_t added, ptrdiff_t next) {
    const og_call *call = layout->call;
    double work = added * og_row_cost(call, layout->row_size);
    int is_large = call->kernel->flags & OG_LOOPS && work < 32.0 * layout->slots[slot].size;
    return (added < FEWEST_ADDED || is_large) &&
           (layout->slots[slot].flat || next % call->shape[call->ndim - 1]);
}

void og_run_tiles(void *context, ptrdiff_t task, int index) {
    job *job = context;
    const og_call *call = job->layout.call;
    worker self = og_worker_at(job, index);
    ptrdiff_t row = task * job->task_rows, end = MIN(row + job->task_rows, job->layout.rows);
    ptrdiff_t run = call->shape[call->ndim - 1];
    int slots = call->kernel->slot_count;
    for (ptrdiff_t unwatched = 0; row < end;) {
        if (unwatched >= job->layout.watched_rows) {
            if (!og_goes_on(call->watch)) break;
            unwatched = 0;
        }
        ptrdiff_t rows = MIN(job->layout.longest_tile, end - row);
        if (call->ndim > 1 && !job->layout.spans_runs) rows = MIN(rows, run - row % run);
        og_tile tile = og_tile_of(job, &self, rows, 0);
        for (int slot = 0; slot < slots; slot++) og_load(job, &self, slot, row, &tile);
        slots = call->operand_count; /* work slots stay where they are */
        for (int stage = 0; stage < call->kernel->stage_count; stage++)
            if (!og_run_stage(job, stage, &tile)) return;
        for (int slot = 0; slot < call->operand_count; slot++) {
            const og_operand *operand = &call->operands[slot];
            ptrdiff_t bytes = job->layout.slots[slot].copied;
            if (bytes) memcpy(operand->copy + row * bytes, operand->data + row * bytes, rows * bytes);
            if (og_adds(&job->layout, slot)) {
                ptrdiff_t *added = &self.held[slot].rows;
                *added += rows;
                if (row + rows < end && takes_more(&job->layout, slot, *added, row + rows)) continue;
                *added = 0;
            }
            og_store(job, &self, slot, row, &tile);
        }
        row += rows, unwatched += rows;
    }
    og_end_streams(job);
}
