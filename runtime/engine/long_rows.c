/* Sweeps a long row segment by segment, and joins the segments' totals. */
#include "long_rows.h"

#include <math.h>

#include "pool.h"

static int is_running(const job *job) { return job->layout.call->watch->outcome == OG_DONE; }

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
    worker self = sweep->shared ? og_worker_at(job, index) : *sweep->owner;
    self.data = data;
    og_tile tile = og_tile_of(job, &self, 1, segment * job->layout.segment);
    for (int slot = 0; slot < kernel->slot_count; slot++)
        if (kernel->slots[slot].is_row) og_load(job, &self, slot, sweep->row, &tile);
    /* Work rows hold one segment only, so the sweeps that fill them run again. */
    for (int stage = 0; stage <= sweep->stage; stage++) {
        if (stage < sweep->stage && kernel->stages[stage].kind != OG_KEEPING_SWEEP) continue;
        for (int slot = 0; slot < kernel->slot_count; slot++) {
            const og_slot *about = &kernel->slots[slot];
            if (about->total && about->stage == stage)
                data[slot] = partials_of(sweep, slot) + segment * PARTIAL_BYTES;
            else if (!about->is_row) data[slot] = sweep->owner->data[slot];
        }
        if (!og_run_stage(job, stage, &tile)) return;
    }
    og_end_streams(job);
    for (int stage = sweep->stage + 1; stage < kernel->stage_count; stage++)
        if (kernel->stages[stage].kind != OG_MAP) return;
    for (int slot = 0; slot < kernel->slot_count; slot++)
        if (kernel->slots[slot].is_row) og_store(job, &self, slot, sweep->row, &tile);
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

void og_run_long_row(job *job, ptrdiff_t row, int index, int threads) {
    const og_kernel *kernel = job->layout.call->kernel;
    worker self = og_worker_at(job, index);
    og_tile tile = og_tile_of(job, &self, 1, 0);
    for (int slot = 0; slot < kernel->slot_count; slot++)
        if (!kernel->slots[slot].is_row) og_load(job, &self, slot, row, &tile);
    for (int stage = 0; stage < kernel->stage_count && is_running(job); stage++) {
        if (kernel->stages[stage].kind == OG_MAP) {
            og_run_stage(job, stage, &tile);
            continue;
        }
        sweep sweep = {job, &self, row, stage, threads > 1};
        og_parallel(run_segment, &sweep, job->segments, threads, tile.watch);
        for (int slot = 0; slot < kernel->slot_count && is_running(job); slot++)
            if (kernel->slots[slot].total && kernel->slots[slot].stage == stage)
                join_partials(&sweep, slot);
    }
    for (int slot = 0; slot < kernel->slot_count && is_running(job); slot++)
        if (!kernel->slots[slot].is_row) og_store(job, &self, slot, row, &tile);
}

void og_run_long_row_alone(void *job, ptrdiff_t row, int index) {
    og_run_long_row(job, row, index, 1);
}
