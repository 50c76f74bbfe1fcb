/* Runs a call: divides its tiles among threads, and loads, computes and stores each tile. */
#include "engine.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "copying.h"
#include "float_mode.h"
#include "layout.h"
#include "poison.h"
#include "pool.h"
#include "recycle.h"
#include "transfer.h"

#define TASKS_PER_THREAD 16
#define TINY_SIZE 256 /* the most elements in a call that needs no layout */
#define BYTES_AHEAD 2048
#define COLUMNS_AHEAD 6
#define PARTIAL_BYTES ((ptrdiff_t)sizeof(og_scaled)) /* no partial total is larger */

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

static int is_running(const job *job) { return job->layout.call->watch->outcome == OG_DONE; }

static worker worker_at(const job *job, int index) {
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

static og_tile tile_of(const job *job, const worker *self, ptrdiff_t rows, ptrdiff_t start) {
    const og_call *call = job->layout.call;
    ptrdiff_t length = MIN(job->layout.segment, call->length - start);
    return (og_tile){rows, start, length, self->data, self->step, call->scalars,
                     self->ahead, self->ahead_step, job->layout.adding,
                     call->kernel->flags & OG_LOOPS ? job->layout.streamed : 0,
                     job->segments > 1, og_goes_on, call->watch,
                     job->own_threads, og_parallel, og_report, og_python.fail,
                     og_allocate_temporary, og_release_temporary, job->layout.distance,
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

static void load(const job *job, const worker *self, int slot, ptrdiff_t row, og_tile *tile) {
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

static void store(const job *job, const worker *self, int slot, ptrdiff_t row,
                  const og_tile *tile) {
    const og_layout *layout = &job->layout;
    if ((layout->call->kernel->slots[slot].role & OG_OUTPUT) && !layout->slots[slot].direct &&
        layout->call->operands[slot].data)
        og_transfer(layout, slot, self->data[slot], row, tile, 1);
}

static int run_stage(job *job, int stage, const og_tile *tile) {
    const og_kernel *kernel = job->layout.call->kernel;
    const og_stage *about = &kernel->stages[stage + (tile->halves ? kernel->stage_count : 0)];
    int by_columns = job->layout.by_columns && about->kind != OG_MAP;
    const char *outcome = (by_columns ? about->run_columns : about->run)(tile);
    return outcome == OG_DONE || og_report(tile->watch, outcome);
}

/* Fences the streamed stores, which could otherwise be seen after the task is marked done. */
static void end_streams(const job *job) {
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

static void run_tiles(void *context, ptrdiff_t task, int index) {
    job *job = context;
    const og_call *call = job->layout.call;
    worker self = worker_at(job, index);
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
        og_tile tile = tile_of(job, &self, rows, 0);
        for (int slot = 0; slot < slots; slot++) load(job, &self, slot, row, &tile);
        slots = call->operand_count; /* work slots stay where they are */
        for (int stage = 0; stage < call->kernel->stage_count; stage++)
            if (!run_stage(job, stage, &tile)) return;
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
            store(job, &self, slot, row, &tile);
        }
        row += rows, unwatched += rows;
    }
    end_streams(job);
}

/* One sweep over one long row. `owner` holds the row's single values and its partial totals. */
typedef struct {
    job *job;
    const worker *owner;
    ptrdiff_t row;
    int stage, shared;
} sweep;

static char *partials_of(const sweep *sweep, int slot) {
    const og_slot *slots = sweep->job->layout.call->kernel->slots;
    ptrdiff_t earlier = 0;
    for (int other = 0; other < slot; other++) earlier += slots[other].total != OG_NO_TOTAL;
    return sweep->owner->partials + earlier * sweep->job->segments * PARTIAL_BYTES;
}

static void run_segment(void *context, ptrdiff_t segment, int index) {
    const sweep *sweep = context;
    job *job = sweep->job;
    const og_kernel *kernel = job->layout.call->kernel;
    char *data[kernel->slot_count];
    worker self = sweep->shared ? worker_at(job, index) : *sweep->owner;
    self.data = data;
    og_tile tile = tile_of(job, &self, 1, segment * job->layout.segment);
    for (int slot = 0; slot < kernel->slot_count; slot++)
        if (kernel->slots[slot].is_row) load(job, &self, slot, sweep->row, &tile);
    /* Work rows hold one segment only, so the sweeps that fill them run again. */
    for (int stage = 0; stage <= sweep->stage; stage++) {
        if (stage < sweep->stage && kernel->stages[stage].kind != OG_KEEPING_SWEEP) continue;
        for (int slot = 0; slot < kernel->slot_count; slot++) {
            const og_slot *about = &kernel->slots[slot];
            if (about->total && about->stage == stage)
                data[slot] = partials_of(sweep, slot) + segment * PARTIAL_BYTES;
            else if (!about->is_row) data[slot] = sweep->owner->data[slot];
        }
        if (!run_stage(job, stage, &tile)) return;
    }
    end_streams(job);
    for (int stage = sweep->stage + 1; stage < kernel->stage_count; stage++)
        if (kernel->stages[stage].kind != OG_MAP) return;
    for (int slot = 0; slot < kernel->slot_count; slot++)
        if (kernel->slots[slot].is_row) store(job, &self, slot, sweep->row, &tile);
}

#define JOIN(T, code)                                                               \
    {                                                                               \
        T total = 0, lost = 0, part;                                                \
        for (ptrdiff_t i = 0; i < sweep->job->segments; i++) {                      \
            parts.data = partials + i * PARTIAL_BYTES;                              \
            og_convert((og_run){(char *)&part, 8, code, 0}, parts, 1);              \
            if (i == 0) total = part;                                               \
            else if (about->total == OG_PROD) total *= part;                        \
            else if (about->total == OG_SUM) {                                      \
                T sum = total + part, added = sum - total;                          \
                lost += (total - (sum - added)) + (part - added);                   \
                total = sum;                                                        \
            } else if (part != part || (about->total == OG_MAX ? part > total : part < total)) \
                total = part;                                                       \
        }                                                                           \
        if (lost == lost && lost != 0) total += lost;                               \
        og_convert(result, (og_run){(char *)&total, 8, code, 0}, 1);                \
    }

static void join_scaled(const og_scaled *parts, ptrdiff_t count, og_run result) {
    og_scaled total = {1, 0};
    for (ptrdiff_t i = 0; i < count; i++) {
        int shift = 0;
        total.fraction *= parts[i].fraction;
        if (isfinite(total.fraction)) total.fraction = frexp(total.fraction, &shift);
        total.exponent += parts[i].exponent + shift;
    }
    double product = ldexp(total.fraction, (int)MAX(-4096, MIN(total.exponent, 4096)));
    og_convert(result, (og_run){(char *)&product, 8, OG_FLOAT64, 0}, 1);
}

static void join_partials(const sweep *sweep, int slot) {
    const og_slot *about = &sweep->job->layout.call->kernel->slots[slot];
    char *partials = partials_of(sweep, slot);
    og_run parts = {partials, PARTIAL_BYTES, about->type, 0};
    og_run result = {sweep->owner->data[slot], 8, about->type, 0};
    if (about->total == OG_SCALED_PROD)
        join_scaled((const og_scaled *)partials, sweep->job->segments, result);
    else if (about->type >= OG_FLOAT32) JOIN(double, OG_FLOAT64)
    else if (about->type == OG_UINT64) JOIN(uint64_t, OG_UINT64)
    else JOIN(int64_t, OG_INT64)
}

static void run_long_row(job *job, ptrdiff_t row, int index, int threads) {
    const og_kernel *kernel = job->layout.call->kernel;
    worker self = worker_at(job, index);
    og_tile tile = tile_of(job, &self, 1, 0);
    for (int slot = 0; slot < kernel->slot_count; slot++)
        if (!kernel->slots[slot].is_row) load(job, &self, slot, row, &tile);
    for (int stage = 0; stage < kernel->stage_count && is_running(job); stage++) {
        if (kernel->stages[stage].kind == OG_MAP) {
            run_stage(job, stage, &tile);
            continue;
        }
        sweep sweep = {job, &self, row, stage, threads > 1};
        og_parallel(run_segment, &sweep, job->segments, threads, tile.watch);
        for (int slot = 0; slot < kernel->slot_count && is_running(job); slot++)
            if (kernel->slots[slot].total && kernel->slots[slot].stage == stage)
                join_partials(&sweep, slot);
    }
    for (int slot = 0; slot < kernel->slot_count && is_running(job); slot++)
        if (!kernel->slots[slot].is_row) store(job, &self, slot, row, &tile);
}

static void run_long_row_alone(void *job, ptrdiff_t row, int index) {
    run_long_row(job, row, index, 1);
}

static void divide_work(job *job) {
    const og_layout *layout = &job->layout;
    const og_call *call = layout->call;
    int flags = call->kernel->flags;
    double tasks = layout->rows * og_row_cost(call, layout->row_size) / TASK_WORK;
    job->segments = layout->segment < call->length ? CEIL_DIV(call->length, layout->segment) : 1;
    /* The rows of one part of a sum run in order. */
    job->workers = flags & OG_ONE_THREAD || call->whole ? 1 : (int)MAX(1, MIN(call->threads, tasks));
    /* A few slices that would leave threads idle run one by one, each on all threads. */
    int are_few = layout->rows < 4 * job->workers && layout->rows % job->workers;
    if (are_few && (flags & OG_OWN_THREADS || layout->rows == 1) && flags & OG_LOOPS) job->workers = 1;
    job->own_threads = job->workers == 1 ? call->threads : 1;
    job->task_rows = layout->rows;
    if (job->workers == 1 || job->segments > 1) return;
    job->task_rows = CEIL_DIV(layout->rows, (ptrdiff_t)MIN(tasks, job->workers * TASKS_PER_THREAD));
    /* Round tasks up to whole tiles, which keeps `repeats` operands in phase, or to whole cache
     * lines, so that two threads do not write to one. */
    int is_tiled = layout->tile_rows < layout->rows && !(flags & OG_WHOLE_SLICES);
    ptrdiff_t unit =
        is_tiled || layout->spans_runs ? layout->tile_rows : CEIL_DIV(64, layout->row_size);
    if (flags & OG_ACROSS && layout->rows >= FEW_ROWS * job->workers) unit = MAX(unit, FEW_ROWS);
    job->task_rows = CEIL_DIV(job->task_rows, unit) * unit;
    job->workers = (int)MIN(job->workers, CEIL_DIV(layout->rows, job->task_rows));
}

/* Makes the copies of inputs that the tiles will not, since those are not what threads share. */
static void start_copies(job *job) {
    const og_call *call = job->layout.call;
    if (job->own_threads == 1 && job->segments == 1) og_copy_by_tiles(&job->layout);
    for (int slot = 0; slot < call->operand_count; slot++) {
        const og_operand *operand = &call->operands[slot];
        if (!operand->copy || job->layout.slots[slot].copied) continue;
        ptrdiff_t size = og_size_of(call, operand) * og_type_size[operand->type];
        og_copy(operand->copy, operand->data, size, call->threads, call->watch);
    }
}

static void prepare_worker(const job *job, int index) {
    char *memory = job->memory + index * job->worker_bytes, *buffers = memory + job->header_bytes;
    memset(memory, 0, job->header_bytes);
    og_poison(buffers, job->layout.bytes);
    for (int slot = 0; slot < job->layout.call->kernel->slot_count; slot++)
        og_unpoison(buffers + job->layout.slots[slot].offset, job->layout.slots[slot].bytes);
}

/* Returns 0 if no memory could hold the buffers. */
static int run_call(og_call *call) {
    const og_kernel *kernel = call->kernel;
    for (int dim = 0; dim < call->ndim; dim++)
        if (call->shape[dim] == 0) return 1;
    og_access slots[kernel->slot_count];
    job job = {.layout.slots = slots};
    if (!og_lay_out(&job.layout, call)) return 0;
    divide_work(&job);
    start_copies(&job);

    ptrdiff_t totals = 0, per_slot = 2 * (sizeof(char *) + sizeof(ptrdiff_t)) + sizeof(holding);
    for (int slot = 0; slot < kernel->slot_count; slot++) totals += !!kernel->slots[slot].total;
    job.header_bytes = CEIL_DIV(kernel->slot_count * per_slot, 64) * 64;
    ptrdiff_t partial_bytes = CEIL_DIV(totals * job.segments * PARTIAL_BYTES, 64) * 64;
    job.worker_bytes = job.header_bytes + job.layout.bytes + partial_bytes;
    _Alignas(64) char small[4096];
    size_t bytes;
    if (__builtin_mul_overflow(job.worker_bytes, job.workers, &bytes)) return 0;
    job.memory = small;
    if (bytes > sizeof small && posix_memalign((void **)&job.memory, 64, bytes)) return 0;
    for (int index = 0; index < job.workers; index++) prepare_worker(&job, index);

    ptrdiff_t rows = job.layout.rows;
    if (job.segments == 1)
        og_parallel(run_tiles, &job, CEIL_DIV(rows, job.task_rows), job.workers, call->watch);
    else if (rows >= 4 * job.workers)
        og_parallel(run_long_row_alone, &job, rows, job.workers, call->watch);
    else
        for (ptrdiff_t row = 0; row < rows; row++) run_long_row(&job, row, 0, job.workers);
    og_unpoison(job.memory, bytes);
    if (job.memory != small) free(job.memory);
    return 1;
}

/* Whether sweeps can work on the memory of an operand of a call that has one run of `rows`. */
static int is_ready(const og_operand *operand, int type, ptrdiff_t rows, ptrdiff_t length) {
    if (!operand->data || operand->type != type || operand->declared != type) return 0;
    if (!operand->aligned || operand->swapped || operand->summed || operand->copy) return 0;
    if (operand->core_ndim) return length == 1 || operand->core_stride[0] == og_type_size[type];
    return rows == 1 || operand->stride[0] == og_type_size[type];
}

/* Runs sweeps over a few elements as one tile, since laying them out would take longer than they
 * do. Returns 0, having done nothing, for any other call. */
static int run_tiny(const og_call *call) {
    const og_kernel *kernel = call->kernel;
    if (call->ndim > 1 || kernel->flags & (OG_WHOLE_SLICES | OG_LOOPS)) return 0;
    ptrdiff_t rows = call->ndim ? call->shape[0] : 1, length = call->length, used = 0;
    if (rows < 1 || length < 1 || rows > TINY_SIZE || length > TINY_SIZE) return 0;
    if (rows * length > TINY_SIZE || (length > 1 && rows >= FEW_ROWS)) return 0;
    _Alignas(64) char buffers[4096];
    char *data[kernel->slot_count];
    ptrdiff_t step[kernel->slot_count];
    uintptr_t ahead[kernel->slot_count];
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        const og_slot *about = &kernel->slots[slot];
        if (slot < call->operand_count) {
            const og_operand *operand = &call->operands[slot];
            if (!is_ready(operand, about->type, rows, length)) return 0;
            data[slot] = operand->data;
            step[slot] = rows > 1 ? operand->stride[0] : 0;
        } else {
            data[slot] = buffers + used;
            step[slot] = (about->is_row ? length : 1) * og_type_size[about->type];
            used += CEIL_DIV(rows * step[slot] + OG_RED_ZONE, CACHE_LINE) * CACHE_LINE;
            if (used > (ptrdiff_t)sizeof buffers) return 0;
        }
        ahead[slot] = (uintptr_t)data[slot];
    }
    og_poison(buffers, used);
    for (int slot = call->operand_count; slot < kernel->slot_count; slot++)
        og_unpoison(data[slot], rows * step[slot]);
    og_tile tile = {rows, 0, length, data, step, call->scalars, ahead, step, 0, 0, 0, og_goes_on,
                    call->watch, 1, og_parallel, og_report, og_python.fail,
                    og_allocate_temporary, og_release_temporary};
    for (int stage = 0; stage < kernel->stage_count; stage++) {
        const char *outcome = kernel->stages[stage].run(&tile);
        if (outcome != OG_DONE && !og_report(call->watch, outcome)) break;
    }
    og_unpoison(buffers, used);
    return 1;
}

void og_execute(og_call *call) {
    og_float_mode before = og_use_ieee();
    if (!run_tiny(call) && !run_call(call)) og_report(call->watch, OG_OUT_OF_MEMORY);
    og_restore_mode(before);
}
