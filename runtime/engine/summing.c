/* Runs a call whose results are summed over loop dimensions, as summing.h describes. */
#include "summing.h"

#include <stdlib.h>
#include <string.h>

#include "accumulate.h"
#include "engine.h"
#include "float_mode.h"
#include "layout.h"
#include "pool.h"

/* The call is cut into parts along one dimension, by its shape alone, so that the sums do not
 * depend on the number of threads. Where the parts own slices of a result, each finishes its own.
 * Otherwise each sums into a copy, and the copies are added in order. */
#define MOST_COPIES 32
#define MOST_COPIED 4e6    /* sums in all copies together, unless there are only two */
#define WORK_PER_COPIED 32 /* least elements of the call per element of the copies */
#define PART_WORK (4 * TASK_WORK)
#define PART_BYTES 1024 /* least bytes that a part spans in its widest operand */
#define STRETCH_BYTES 65536

typedef struct job {
    const og_call *call;
    int dim;
    ptrdiff_t elements, parts, extent; /* `extent` is a part's size along `dim` */
    double *copies, *slices;
    ptrdiff_t copied, sliced; /* doubles in a part's copies, and in a worker's slices */
} job;

static int sum_type(const og_operand *operand) {
    return og_is_complex(operand->type) ? OG_COMPLEX128 : OG_FLOAT64;
}

static ptrdiff_t doubles_in(const og_operand *operand, ptrdiff_t elements) {
    return elements * (1 + og_is_complex(operand->type));
}

/* The elements for each index along `dim`, if they are contiguous; else 0. */
static ptrdiff_t slice_of(const og_call *call, const og_operand *operand, int dim) {
    ptrdiff_t slice = operand->stride[dim] / og_type_size[operand->type];
    return slice * call->shape[dim] == og_size_of(call, operand) ? slice : 0;
}

/* Whether a sum has so few terms that the kernel may add them in the result itself. Sums over
 * neighbouring rows are left out, since those meet in a tile's buffer. */
static int has_few_terms(const og_call *call, const og_operand *operand, int dim) {
    ptrdiff_t terms = 1, bytes = og_type_size[operand->type];
    for (int other = 0; other < call->ndim; other++)
        terms *= operand->stride[other] ? 1 : call->shape[other];
    for (int core = operand->core_ndim - 1; core >= 0; bytes *= operand->core_shape[core--])
        if (operand->core_stride[core] != bytes) return 0;
    return call->kernel->flags & OG_LOOPS && terms <= MOST_ADDED && slice_of(call, operand, dim) &&
           operand->stride[call->ndim - 1] &&
           operand->type == call->kernel->slots[operand - call->operands].type;
}

static job cut_along(const og_call *call, int dim) {
    job job = {.call = call, .dim = dim};
    double rows = 1;
    for (int other = 0; other < call->ndim; other++) rows *= call->shape[other];
    double work = rows * og_row_cost(call, MAX(1, call->length));
    int has_loops = call->kernel->flags & OG_LOOPS;
    double elements = has_loops ? MAX(1, work / 4) : rows * MAX(1, call->length);
    job.elements = (ptrdiff_t)MIN(elements, 0x1p60);
    ptrdiff_t widest = 1;
    for (const og_operand *operand = call->operands; operand < call->operands + call->operand_count;
         operand++) {
        widest = MAX(widest, labs(operand->stride[dim]));
        if (!operand->summed || has_few_terms(call, operand, dim)) continue;
        ptrdiff_t slice = slice_of(call, operand, dim);
        job.sliced += doubles_in(operand, slice);
        job.copied += slice ? 0 : doubles_in(operand, og_size_of(call, operand));
    }
    double parts = MAX(work / PART_WORK, MIN(2, work / TASK_WORK));
    if (job.copied) {
        double affordable = MAX(2, MIN(MOST_COPIED, elements / WORK_PER_COPIED) / job.copied);
        parts = MIN(parts, MIN(MOST_COPIES, affordable));
    }
    parts = MIN(parts, call->shape[dim] / CEIL_DIV(has_loops ? CACHE_LINE : PART_BYTES, widest));
    if (has_loops) /* memory is read quickly only in long stretches */
        parts = MIN(parts, MAX(8, (double)call->shape[dim] * widest / STRETCH_BYTES));
    ptrdiff_t even = parts < 2 ? 1 : (ptrdiff_t)parts & ~1;
    job.extent = CEIL_DIV(call->shape[dim], even);
    if (call->kernel->flags & OG_LONG_ACROSS && dim == call->ndim - 1) /* whole vectors of slices */
        job.extent = MIN(CEIL_DIV(job.extent, FEW_ROWS) * FEW_ROWS, call->shape[dim]);
    job.parts = CEIL_DIV(call->shape[dim], job.extent);
    job.sliced *= job.extent;
    return job;
}

static og_run run_of(const void *data, int type) {
    return (og_run){(char *)data, og_type_size[type], type, 0};
}

static void run_part(void *context, ptrdiff_t part, int worker) {
    job *job = context;
    const og_call *whole = job->call;
    int dim = job->dim;
    og_call call = *whole;
    og_operand operands[call.operand_count];
    ptrdiff_t first = part * job->extent, extent = MIN(job->extent, whole->shape[dim] - first);
    call.operands = operands, call.whole = job->elements, call.parts = job->parts;
    if (job->parts > 1 || !(call.kernel->flags & OG_LOOPS)) call.threads = 1;
    call.shape[dim] = extent;
    double *copy = job->copies + part * job->copied, *slices = job->slices + worker * job->sliced;
    memset(copy, 0, job->copied * sizeof(double));
    memset(slices, 0, job->sliced * sizeof(double));
    for (int k = 0; k < call.operand_count; k++) {
        og_operand *operand = &operands[k];
        *operand = whole->operands[k];
        if (operand->summed && has_few_terms(whole, &whole->operands[k], dim)) {
            memset(operand->data + first * operand->stride[dim], 0, extent * operand->stride[dim]);
            operand->summed = 0, operand->added = 1;
        } else if (operand->summed) {
            ptrdiff_t slice = slice_of(whole, operand, dim), size = og_size_of(whole, operand);
            int widening = og_type_size[sum_type(operand)] / og_type_size[operand->type];
            for (int other = 0; other < call.ndim; other++) operand->stride[other] *= widening;
            for (int core = 0; core < operand->core_ndim; core++)
                operand->core_stride[core] *= widening;
            operand->type = operand->declared = sum_type(operand);
            operand->data = (char *)(slice ? slices : copy);
            slices += doubles_in(operand, slice * job->extent);
            copy += slice ? 0 : doubles_in(operand, size);
            if (slice) continue;
        }
        if (operand->data) operand->data += first * operand->stride[dim];
    }
    og_execute(&call);
    for (int k = 0; k < call.operand_count; k++) {
        const og_operand *result = &whole->operands[k];
        if (!result->summed || operands[k].added) continue;
        ptrdiff_t count = slice_of(whole, result, dim) * extent;
        og_convert(run_of(result->data + first * result->stride[dim], result->type),
                   run_of(operands[k].data, sum_type(result)), count);
    }
}

static void join_copies(const job *job) {
    const og_call *call = job->call;
    for (ptrdiff_t part = 1; part < job->parts; part++)
        og_accumulate(run_of(job->copies, OG_FLOAT64),
                      run_of(job->copies + part * job->copied, OG_FLOAT64), job->copied);
    const double *sums = job->copies;
    for (const og_operand *result = call->operands; result < call->operands + call->operand_count;
         result++) {
        if (!result->summed || slice_of(call, result, job->dim)) continue;
        ptrdiff_t size = og_size_of(call, result);
        og_convert(run_of(result->data, result->type), run_of(sums, sum_type(result)), size);
        sums += doubles_in(result, size);
    }
}

void og_execute_summing(og_call *call) {
    og_simplify(call);
    job job = cut_along(call, 0);
    for (int dim = 1; dim < call->ndim; dim++) {
        struct job inner = cut_along(call, dim);
        int spares_copies = job.copied && !inner.copied && !inner.sliced &&
                            inner.parts >= MIN(job.parts, 8);
        if (spares_copies || (inner.parts >= 4 * job.parts && job.parts < 8)) job = inner;
    }
    int workers = (int)MIN(call->threads, job.parts);
    job.copies = malloc((job.parts * job.copied + workers * job.sliced + 1) * sizeof(double));
    if (!job.copies) {
        og_report(call->watch, OG_OUT_OF_MEMORY);
        return;
    }
    job.slices = job.copies + job.parts * job.copied;
    og_float_mode before = og_use_ieee();
    og_parallel(run_part, &job, job.parts, workers, call->watch);
    if (call->watch->outcome == OG_DONE) join_copies(&job);
    og_restore_mode(before);
    free(job.copies);
}
