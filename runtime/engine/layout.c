/* Chooses the tiles of a call, and which operands need a buffer. */
#include "layout.h"

#include <stdlib.h>

#include "poison.h"

#define TILE_ELEMENTS 2048 /* a few operands of this size stay in the L1 cache */
#define SHORT_RUN 256      /* elements; shorter runs are gathered into one tile */
#define LONGEST_TILE_WORK (1 << 26) /* in units of og_kernel.cost: a few milliseconds */
#define SHORT_SLICES 64 /* elements of a run */
#define MOST_SLICES 4096
#define SLICES_TOGETHER 48 /* whole vectors, and whole groups of those that run side by side */
#define COPIED_BYTES (128 << 10) /* of a tile that is copied: it is still in the L2 cache */
#define LARGEST_BUFFER ((ptrdiff_t)1 << 48)

/* Rows are split by their length alone, so sums never depend on layout or thread count. */
#define LONG_ROW 32768
#define SEGMENT 8192

/* Sizes of all operands together, from which they are prefetched (more than a core's own caches
 * hold) and from which results are streamed (most of what the shared cache holds). */
#define PREFETCHED_BYTES (4 << 20)
#define STREAMED_BYTES (24 << 20)
#define LOOPS_AHEAD 6144 /* bytes */

/* Rows shorter than the widest vector are swept by columns (a vector holds one position of several
 * rows), as are longer ones that are transposed in memory. */
#define SHORT_ROW_BYTES 64
#define SHORT_ROW 32 /* elements; a tile of such rows stays small */
#define COLUMN_ROWS 128
#define COLUMN_TILE_ELEMENTS (1 << 20)

static void swap_dimensions(og_call *call, int a, int b) {
#define SWAP(values) { ptrdiff_t held = values[a]; values[a] = values[b]; values[b] = held; }
    SWAP(call->shape)
    for (int k = 0; k < call->operand_count; k++) SWAP(call->operands[k].stride)
}

static ptrdiff_t total_stride(const og_call *call, int dim) {
    ptrdiff_t total = 0;
    for (int k = 0; k < call->operand_count; k++) total += labs(call->operands[k].stride[dim]);
    return total;
}

static int continues(const og_call *call, const og_operand *operand, int outer, int inner) {
    return operand->stride[outer] == operand->stride[inner] * call->shape[inner];
}

void og_simplify(og_call *call) {
    int ndim = 0;
    for (int dim = 0; dim < call->ndim; dim++) {
        if (call->shape[dim] == 1) continue;
        swap_dimensions(call, ndim, dim);
        for (int at = ndim++; at > 0 && total_stride(call, at) > total_stride(call, at - 1); at--)
            swap_dimensions(call, at, at - 1);
    }
    if (ndim == 0) {
        call->ndim = call->shape[0] = 1;
        for (int k = 0; k < call->operand_count; k++) call->operands[k].stride[0] = 0;
        return;
    }
    int last = 0;
    for (int dim = 1; dim < ndim; dim++) {
        int joins = 1;
        for (int k = 0; k < call->operand_count; k++)
            joins &= continues(call, &call->operands[k], last, dim);
        if (joins) call->shape[dim] *= call->shape[last];
        else last++;
        swap_dimensions(call, last, dim);
    }
    call->ndim = last + 1;
}

/* True for an operand that the kernel does not read, or a result that is not wanted. */
static int is_idle(const og_call *call, int slot) {
    return call->kernel->slots[slot].role == OG_WORK || !call->operands[slot].data;
}

/* True where neighbouring rows are closer in memory than the elements of one row. */
static int is_transposed(const og_call *call, const og_operand *operand) {
    ptrdiff_t step = labs(operand->stride[call->ndim - 1]);
    return operand->core_ndim == 1 && step != 0 && step < labs(operand->core_stride[0]);
}

/* Whether to sweep by columns. Both kinds of sweep give the same bits, so only speed matters. */
static int prefers_columns(const og_layout *layout) {
    const og_call *call = layout->call;
    const og_kernel *kernel = call->kernel;
    if (layout->rows < FEW_ROWS || call->length == 0 || call->length > LONG_ROW) return 0;
    int sweeps = 0, votes = 0;
    for (int stage = 0; stage < kernel->stage_count; stage++) {
        if (kernel->stages[stage].kind == OG_MAP) continue;
        if (!kernel->stages[stage].run_columns) return 0;
        sweeps++;
    }
    if (!sweeps) return 0;
    int widest = 4;
    for (int slot = 0; slot < kernel->slot_count; slot++)
        widest = MAX(widest, og_type_size[kernel->slots[slot].type]);
    if (call->length * widest < SHORT_ROW_BYTES) return 1;
    for (int slot = 0; slot < call->operand_count; slot++) {
        const og_operand *operand = &call->operands[slot];
        if (!is_idle(call, slot) && operand->core_ndim == 1 && operand->stride[call->ndim - 1])
            votes += is_transposed(call, operand) ? 1 : -1;
    }
    return votes > 0 && call->shape[call->ndim - 1] >= FEW_ROWS;
}

/* A kernel with loops may have a version for short slices, which its second stage lacks. */
static int has_long_halves(const og_call *call) {
    for (int slot = 0; slot < MIN(call->operand_count, 64); slot++)
        if (call->kernel->slots[slot].is_row == OG_HALF_ROW &&
            og_slice_size(&call->operands[slot]) > SHORT_SLICES)
            return 1;
    return 0;
}

/* Whether the kernel can convert an operand's 16-bit floats as it goes. It would be slow at the
 * ends of short rows. */
static int is_kernel_half(const og_layout *layout, int slot) {
    const og_call *call = layout->call;
    const og_kernel *kernel = call->kernel;
    int type = call->operands[slot].type, sweeps = 0;
    if (!(kernel->flags & OG_HALVES) || (type != OG_FLOAT16 && type != OG_BFLOAT16)) return 0;
    if (slot >= 64 || (layout->half && type != layout->half)) return 0;
    if (kernel->flags & OG_LOOPS)
        return kernel->slots[slot].is_row == OG_HALF_ROW &&
               og_slice_size(&call->operands[slot]) >= FEW_ROWS && has_long_halves(call);
    for (int stage = 0; stage < kernel->stage_count; stage++)
        sweeps |= kernel->stages[stage].kind != OG_MAP;
    ptrdiff_t run = sweeps ? call->length : call->shape[call->ndim - 1];
    return kernel->slots[slot].type == OG_FLOAT32 && kernel->slots[slot].is_row == sweeps &&
           !layout->by_columns && (run >= SHORT_RUN || run % FEW_ROWS == 0);
}

static void inspect(og_layout *layout, int slot) {
    const og_call *call = layout->call;
    const og_operand *operand = &call->operands[slot];
    og_access *access = &layout->slots[slot];
    int inner = call->ndim - 1, item = og_type_size[operand->type];
    int is_half = is_kernel_half(layout, slot);
    int is_own_type = is_half || operand->type == call->kernel->slots[slot].type;
    if (is_half) layout->half = operand->type, layout->halves |= (uint64_t)1 << slot;
    access->direct = is_own_type && operand->aligned && operand->type == operand->declared &&
                     !operand->swapped && operand->data && !operand->summed;
    /* Copy a cython body's bool inputs: their bytes may hold any value, and C assumes 0 or 1. */
    if (operand->type == OG_BOOL && call->kernel->flags & OG_WHOLE_SLICES &&
        call->kernel->slots[slot].role & OG_INPUT)
        access->direct = 0;
    access->size = access->flat = access->repeats = 1;
    access->offset = access->bytes = access->pitch = access->copied = 0;
    for (int dim = operand->core_ndim - 1; dim >= 0; dim--) {
        int gapped = operand->core_stride[dim] != access->size * item;
        if (gapped && operand->core_shape[dim] > 1 && !layout->by_columns) access->direct = 0;
        access->size *= operand->core_shape[dim];
    }
    for (int dim = 0; dim < inner; dim++) {
        access->flat &= continues(call, operand, dim, dim + 1);
        access->repeats &= operand->stride[dim] == 0;
    }
    int across_rows = layout->by_columns ||
                      (operand->core_ndim == 0 && !(call->kernel->flags & OG_WHOLE_SLICES));
    if (across_rows && layout->rows > 1 && operand->stride[inner] != item) access->direct = 0;
}

/* How many rows a tile has when swept by columns. More rows give longer contiguous reads. */
static ptrdiff_t column_rows(const og_layout *layout) {
    const og_call *call = layout->call;
    if (call->length <= SHORT_ROW) return FEW_ROWS;
    for (int slot = 0; slot < call->kernel->slot_count; slot++) {
        const og_slot *about = &call->kernel->slots[slot];
        int is_buffered =
            slot >= call->operand_count || (!layout->slots[slot].direct && about->role != OG_WORK);
        if (is_buffered && about->is_row)
            return MAX(FEW_ROWS, MIN(COLUMN_ROWS, COLUMN_TILE_ELEMENTS / call->length));
    }
    return MAX(COLUMN_ROWS, MIN(TILE_ELEMENTS, call->shape[call->ndim - 1] / call->threads));
}

/* True if one row of a buffer serves a whole tile, since all of its rows have the same values. */
static int is_shared(const og_layout *layout, int slot) {
    const og_call *call = layout->call;
    const og_operand *operand = &call->operands[slot];
    return operand->stride[call->ndim - 1] == 0 && (layout->slots[slot].flat || !layout->spans_runs);
}

/* True if the kernel can add all rows of a tile to one row of a summed result. */
static int can_add(const og_layout *layout, int slot) {
    const og_call *call = layout->call;
    const og_operand *operand = &call->operands[slot];
    if (!operand->summed || slot >= 64 || !is_shared(layout, slot)) return 0;
    return call->kernel->flags & OG_LOOPS ||
           (call->kernel->flags & OG_CAN_ADD && operand->core_ndim && !layout->by_columns &&
            !layout->spans_runs && layout->segment == call->length);
}

/* The elements that one more row adds to a tile. A cython body may read little of an input that
 * needs no copy, such as a table. */
static ptrdiff_t tiled_size(const og_layout *layout) {
    const og_call *call = layout->call;
    if (!(call->kernel->flags & OG_WHOLE_SLICES)) return layout->row_size;
    ptrdiff_t size = 1;
    for (int slot = 0; slot < call->operand_count; slot++) {
        int is_table = call->kernel->slots[slot].role == OG_INPUT && is_shared(layout, slot);
        if (!is_table && !is_idle(call, slot) && !can_add(layout, slot))
            size = MAX(size, layout->slots[slot].size);
    }
    return size;
}

/* The rows of a tile whose sums are added to one row. */
static ptrdiff_t added_rows(const og_layout *layout) {
    const og_call *call = layout->call;
    int flags = call->kernel->flags, may_grow = flags & OG_LOOPS;
    for (int slot = 0; slot < call->operand_count; slot++)
        may_grow = may_grow && (layout->slots[slot].direct || og_adds(layout, slot) || is_idle(call, slot));
    if (flags & OG_ACROSS && layout->tile_rows > MOST_ADDED)
        return MIN(layout->tile_rows, 4 * MOST_ADDED);
    return may_grow ? SLICES_TOGETHER : MIN(layout->tile_rows, MOST_ADDED);
}

static void choose_tile(og_layout *layout) {
    const og_call *call = layout->call;
    ptrdiff_t run = call->shape[call->ndim - 1];
    int whole_slices = call->kernel->flags & OG_WHOLE_SLICES;
    layout->segment = !whole_slices && call->length > LONG_ROW ? SEGMENT : call->length;
    layout->spans_runs = call->ndim > 1 && run * layout->row_size < SHORT_RUN;
    layout->tile_rows = layout->rows == 1 ? 1 : MAX(1, TILE_ELEMENTS / tiled_size(layout));
    if (layout->by_columns) {
        layout->tile_rows = MAX(column_rows(layout), layout->tile_rows) / FEW_ROWS * FEW_ROWS;
        layout->spans_runs = call->ndim > 1 && run < FEW_ROWS;
    }
    if (call->kernel->flags & OG_ACROSS && layout->rows > 1) {
        layout->tile_rows = CEIL_DIV(layout->tile_rows, FEW_ROWS) * FEW_ROWS;
        layout->spans_runs = call->ndim > 1 && run < FEW_ROWS && layout->spans_runs;
    }
    /* Gathering runs into a tile costs more than a kernel with loops saves by it. */
    if (call->kernel->flags & OG_LOOPS && run * layout->row_size >= SHORT_SLICES) layout->spans_runs = 0;
    /* A buffer would hide the rows of such a sum from each other. */
    for (int slot = 0; slot < call->operand_count; slot++)
        layout->spans_runs &= !call->operands[slot].added;
    if (layout->spans_runs) layout->tile_rows = MAX(run, layout->tile_rows - layout->tile_rows % run);
    int buffered = !whole_slices && call->kernel->slot_count > call->operand_count;
    for (int slot = 0; slot < call->operand_count; slot++) {
        const og_operand *operand = &call->operands[slot];
        og_access *access = &layout->slots[slot];
        if (layout->spans_runs && !access->flat) access->direct = 0;
        if (call->kernel->slots[slot].role == OG_WORK) access->direct = 1;
        buffered |= !access->direct;
        if (can_add(layout, slot)) layout->adding |= (uint64_t)1 << slot;
        /* Take every row that shares a cache line, or the line is fetched once for each. Two
         * lines are faster still, if the tile stays in the cache. */
        if (!layout->by_columns && !is_idle(call, slot) && is_transposed(call, operand) &&
            layout->row_size <= LONG_ROW) {
            int bytes = layout->row_size <= SEGMENT ? 2 * CACHE_LINE : CACHE_LINE;
            layout->tile_rows = MAX(layout->tile_rows, bytes / og_type_size[operand->type]);
            if (layout->spans_runs) layout->tile_rows = CEIL_DIV(layout->tile_rows, run) * run;
        }
    }
    if (layout->adding && !layout->spans_runs) layout->tile_rows = added_rows(layout);
    if (layout->segment < call->length) layout->tile_rows = 1;
    layout->longest_tile = layout->watched_rows = layout->tile_rows;
    if (layout->rows <= layout->tile_rows) {
        layout->tile_rows = layout->rows;
        return;
    }
    double tile_work = (double)layout->tile_rows * layout->row_size * call->kernel->cost;
    /* A kernel with loops watches for Ctrl-C itself, and may share work among a tile's slices. */
    if (!buffered && call->kernel->flags & OG_LOOPS)
        layout->longest_tile = MAX(layout->longest_tile, MOST_SLICES);
    if (!whole_slices) layout->watched_rows *= (ptrdiff_t)MAX(1, TASK_WORK / tile_work);
    if (!buffered && !whole_slices && !layout->by_columns && call->kernel->stage_count == 1 &&
        layout->segment == call->length) {
        layout->longest_tile *= (ptrdiff_t)MAX(1, LONGEST_TILE_WORK / tile_work);
        layout->tile_rows = layout->rows;
    }
}

/* Gives a slot its buffer. Returns 0 if no memory could hold it. */
static int place(og_layout *layout, int slot) {
    const og_call *call = layout->call;
    const og_slot *about = &call->kernel->slots[slot];
    og_access *access = &layout->slots[slot];
    int whole_slices = call->kernel->flags & OG_WHOLE_SLICES, is_work = slot >= call->operand_count;
    if (is_work) *access = (og_access){.size = 1};
    if (is_work && whole_slices) access->size = call->work_sizes[slot - call->operand_count];
    if (about->is_row && !whole_slices) access->size = layout->segment;
    if (access->direct) return 1;
    if (access->size > LARGEST_BUFFER) return 0;
    int in_columns = layout->by_columns && about->is_row;
    ptrdiff_t lines = in_columns ? access->size : layout->tile_rows;
    ptrdiff_t bytes = (in_columns ? layout->tile_rows : access->size) * og_type_size[about->type];
    /* Pad the pitch, since lines a power of two apart would compete for one cache set. */
    access->pitch = bytes % 1024 ? bytes : bytes + CACHE_LINE;
    int one_row = is_work ? whole_slices
                          : (about->is_row || whole_slices) && is_shared(layout, slot) &&
                                !call->operands[slot].summed;
    if ((one_row && !in_columns) || og_adds(layout, slot)) access->pitch = 0;
    access->offset = layout->bytes;
    access->bytes = bytes + access->pitch * (lines - 1);
    layout->bytes += CEIL_DIV(access->bytes + OG_RED_ZONE, CACHE_LINE) * CACHE_LINE;
    return layout->bytes <= LARGEST_BUFFER;
}

static int has_every_element(const og_call *call, int slot) {
    const og_operand *operand = &call->operands[slot];
    int varies = operand->stride[call->ndim - 1] || call->shape[call->ndim - 1] == 1;
    return (operand->core_ndim || call->length == 1) && varies && !is_idle(call, slot);
}

static int can_stream(const og_layout *layout, int slot) {
    const og_call *call = layout->call;
    /* Streaming gains nothing if another operand reads the same memory. */
    for (int other = 0; other < call->operand_count; other++)
        if (other != slot && call->operands[other].data == call->operands[slot].data) return 0;
    return call->kernel->slots[slot].role == OG_OUTPUT && layout->slots[slot].direct &&
           !(layout->halves >> slot & 1) && has_every_element(call, slot);
}

/* A kernel with loops streams what it can of the results that the engine allows. */
static void weigh_slices(og_layout *layout) {
    const og_call *call = layout->call;
    double bytes = 0;
    uint64_t results = 0;
    for (int slot = 0; slot < MIN(call->operand_count, 64); slot++) {
        const og_operand *operand = &call->operands[slot];
        if (is_idle(call, slot) || operand->summed || operand->added) continue;
        bytes += (1.0 + !!operand->copy) * og_size_of(call, operand) * og_type_size[operand->type];
        if (call->kernel->slots[slot].role == OG_OUTPUT && layout->slots[slot].direct)
            results |= (uint64_t)1 << slot;
    }
    bytes *= MAX(1, call->parts);
    if (bytes >= PREFETCHED_BYTES) layout->distance = LOOPS_AHEAD;
    if (bytes >= STREAMED_BYTES) layout->streamed = results;
}

static void weigh(og_layout *layout) {
    const og_call *call = layout->call;
    double elements = call->whole ? call->whole : (double)layout->rows * layout->row_size;
    int item_bytes = 0;
    layout->is_large = layout->streamed = layout->distance = 0;
    if (call->kernel->flags & OG_LOOPS) return weigh_slices(layout);
    if (elements < TILE_ELEMENTS || call->kernel->flags & OG_WHOLE_SLICES) return;
    layout->lead = -1;
    for (int slot = call->operand_count - 1; slot >= 0; slot--) {
        if (!has_every_element(call, slot)) continue;
        item_bytes += (1 + !!call->operands[slot].copy) * og_type_size[call->operands[slot].type];
        if (call->kernel->slots[slot].role == OG_INPUT) layout->lead = slot;
    }
    layout->is_large = elements * item_bytes >= PREFETCHED_BYTES;
    if (elements * item_bytes < STREAMED_BYTES || layout->lead < 0) return;
    for (int slot = 0; slot < MIN(call->operand_count, 64); slot++)
        layout->streamed |= (uint64_t)can_stream(layout, slot) << slot;
}

int og_lay_out(og_layout *layout, og_call *call) {
    og_simplify(call);
    layout->call = call;
    layout->rows = 1;
    layout->adding = layout->halves = layout->half = 0;
    for (int dim = 0; dim < call->ndim; dim++) layout->rows *= call->shape[dim];
    layout->by_columns = prefers_columns(layout);
    layout->row_size = MAX(1, call->length);
    for (int slot = 0; slot < call->operand_count; slot++) {
        inspect(layout, slot);
        layout->row_size = MAX(layout->row_size, layout->slots[slot].size);
    }
    choose_tile(layout);
    for (int slot = 0; slot < MIN(call->operand_count, 64); slot++)
        if (!layout->slots[slot].direct || is_idle(call, slot)) layout->halves &= ~((uint64_t)1 << slot);
    weigh(layout);
    layout->bytes = 0;
    for (int slot = 0; slot < call->kernel->slot_count; slot++)
        if (!place(layout, slot)) return 0;
    return 1;
}

void og_copy_by_tiles(og_layout *layout) {
    const og_call *call = layout->call;
    for (int slot = 0; slot < call->operand_count; slot++) {
        const og_operand *operand = &call->operands[slot];
        og_access *access = &layout->slots[slot];
        ptrdiff_t bytes = access->size * og_type_size[operand->type];
        if (!operand->copy || !bytes) continue;
        if (!access->flat || operand->stride[call->ndim - 1] != bytes) continue;
        access->copied = bytes;
        int fills_lanes = call->kernel->flags & OG_ACROSS || bytes * FEW_ROWS <= COPIED_BYTES;
        ptrdiff_t unit = fills_lanes ? FEW_ROWS : 1;
        ptrdiff_t rows = CEIL_DIV(COPIED_BYTES, bytes * unit) * unit;
        if (!layout->spans_runs) layout->longest_tile = MIN(layout->longest_tile, rows);
    }
}
