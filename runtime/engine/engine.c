/* Runs a call: divides its tiles among threads, and gives each thread its buffers. */
#include "engine.h"

#include <string.h>

#include "copying.h"
#include "float_mode.h"
#include "layout.h"
#include "long_rows.h"
#include "poison.h"
#include "pool.h"
#include "recycle.h"

#define TASKS_PER_THREAD 16
#define TINY_SIZE 256 /* the most elements in a call that needs no layout */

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
    if (bytes > sizeof small && !(job.memory = og_allocate(NULL, bytes))) return 0;
    for (int index = 0; index < job.workers; index++) prepare_worker(&job, index);

    ptrdiff_t rows = job.layout.rows;
    if (job.segments == 1)
        og_parallel(og_run_tiles, &job, CEIL_DIV(rows, job.task_rows), job.workers, call->watch);
    else if (rows >= 4 * job.workers)
        og_parallel(og_run_long_row_alone, &job, rows, job.workers, call->watch);
    else
        for (ptrdiff_t row = 0; row < rows; row++) og_run_long_row(&job, row, 0, job.workers);
    og_unpoison(job.memory, bytes);
    if (job.memory != small) og_release(NULL, job.memory, bytes);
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
                    og_allocate, og_release};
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
