#include "layout.h"

#include <stdlib.h>

#include "transpose.h"

#define TILE_ELEMENTS 2048 /* a few operands of this size stay in the L1 cache */
#define SHORT_RUN 256      /* elements; shorter runs are gathered into one tile */
#define CACHE_LINE 64
#define LARGEST_BUFFER ((ptrdiff_t)1 << 48)

/* Rows are split by their length alone, so sums never depend on layout or thread count. */
#define LONG_ROW 32768
#define SEGMENT 8192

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

/* Orders the loop dimensions as memory does, and joins those that form one run. */
static void simplify(og_call *call) {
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

static void inspect(const og_layout *layout, int slot) {
    const og_call *call = layout->call;
    const og_operand *operand = &call->operands[slot];
    og_access *access = &layout->slots[slot];
    int inner = call->ndim - 1, item = og_type_size[operand->type];
    access->direct = operand->type == call->kernel->slots[slot].type && operand->aligned &&
                     operand->type == operand->declared && !operand->swapped;
    access->size = access->flat = access->repeats = 1;
    access->offset = access->pitch = 0;
    for (int dim = operand->core_ndim - 1; dim >= 0; dim--) {
        if (operand->core_shape[dim] > 1 && operand->core_stride[dim] != access->size * item)
            access->direct = 0;
        access->size *= operand->core_shape[dim];
    }
    for (int dim = 0; dim < inner; dim++) {
        access->flat &= continues(call, operand, dim, dim + 1);
        access->repeats &= operand->stride[dim] == 0;
    }
    int vectorised = operand->core_ndim == 0 && !(call->kernel->flags & OG_WHOLE_SLICES);
    if (vectorised && layout->rows > 1 && operand->stride[inner] != item) access->direct = 0;
}

/* True where neighbouring rows are closer in memory than the elements of one row. */
static int is_transposed(const og_call *call, const og_operand *operand) {
    ptrdiff_t step = labs(operand->stride[call->ndim - 1]);
    return operand->core_ndim == 1 && step != 0 && step < labs(operand->core_stride[0]);
}

static void choose_tile(og_layout *layout) {
    const og_call *call = layout->call;
    ptrdiff_t run = call->shape[call->ndim - 1];
    int whole_slices = call->kernel->flags & OG_WHOLE_SLICES;
    layout->segment = !whole_slices && call->length > LONG_ROW ? SEGMENT : call->length;
    layout->tile_rows = MAX(1, TILE_ELEMENTS / layout->row_size);
    layout->spans_runs = call->ndim > 1 && run * layout->row_size < SHORT_RUN;
    if (layout->spans_runs) layout->tile_rows -= layout->tile_rows % run;
    int buffered = !whole_slices && call->kernel->slot_count > call->operand_count;
    for (int slot = 0; slot < call->operand_count; slot++) {
        const og_operand *operand = &call->operands[slot];
        og_access *access = &layout->slots[slot];
        if (layout->spans_runs && !access->flat) access->direct = 0;
        buffered |= !access->direct;
        /* Take every row that shares a cache line, or the line is fetched once for each. Two
         * lines are faster still, if the tile stays in the cache. */
        if (is_transposed(call, operand) && layout->row_size <= LONG_ROW) {
            int bytes = layout->row_size <= SEGMENT ? 2 * CACHE_LINE : CACHE_LINE;
            layout->tile_rows = MAX(layout->tile_rows, bytes / og_type_size[operand->type]);
        }
    }
    if (!buffered && !whole_slices && call->kernel->stage_count == 1)
        layout->tile_rows = layout->rows;
    layout->tile_rows = layout->segment < call->length ? 1 : MIN(layout->tile_rows, layout->rows);
}

int og_lay_out(og_layout *layout, og_call *call) {
    const og_kernel *kernel = call->kernel;
    int whole_slices = kernel->flags & OG_WHOLE_SLICES;
    simplify(call);
    layout->call = call;
    layout->rows = 1;
    for (int dim = 0; dim < call->ndim; dim++) layout->rows *= call->shape[dim];
    layout->row_size = MAX(1, call->length);
    for (int slot = 0; slot < call->operand_count; slot++) {
        inspect(layout, slot);
        layout->row_size = MAX(layout->row_size, layout->slots[slot].size);
    }
    choose_tile(layout);
    layout->bytes = 0;
    for (int slot = 0; slot < kernel->slot_count; slot++) {
        og_access *access = &layout->slots[slot];
        int is_work = slot >= call->operand_count, is_row = kernel->slots[slot].is_row;
        if (is_work) *access = (og_access){.size = 1};
        if (is_work && whole_slices) access->size = call->work_sizes[slot - call->operand_count];
        if (is_row && !whole_slices) access->size = layout->segment;
        if (access->direct) continue;
        if (access->size > LARGEST_BUFFER) return 0;
        ptrdiff_t bytes = access->size * og_type_size[kernel->slots[slot].type];
        /* Rows a power of two apart would compete for one cache set. */
        access->pitch = bytes % 1024 ? bytes : bytes + CACHE_LINE;
        int one_row = is_work ? whole_slices
                              : (is_row || whole_slices) && access->flat &&
                                    call->operands[slot].stride[call->ndim - 1] == 0;
        if (one_row) access->pitch = 0;
        access->offset = layout->bytes;
        bytes += access->pitch * (layout->tile_rows - 1);
        layout->bytes += CEIL_DIV(bytes, CACHE_LINE) * CACHE_LINE;
    }
    return 1;
}

char *og_row_address(const og_call *call, const og_operand *operand, ptrdiff_t row) {
    char *address = operand->data;
    for (int dim = call->ndim - 1; dim > 0; row /= call->shape[dim--])
        address += row % call->shape[dim] * operand->stride[dim];
    return address + row * operand->stride[0];
}

static void move(og_run buffer, og_run array, const og_operand *operand, ptrdiff_t count,
                 int store) {
    if (store) og_convert_via(array, operand->declared, buffer, count);
    else og_convert_via(buffer, operand->declared, array, count);
}

/* Moves one slice of any rank. Returns where it ends in the buffer. */
static char *move_slice(og_run buffer, og_run array, const og_operand *operand, int dim,
                        int store) {
    ptrdiff_t count = operand->core_shape[dim];
    array.stride = operand->core_stride[dim];
    if (dim == operand->core_ndim - 1) {
        move(buffer, array, operand, count, store);
        return buffer.data + count * buffer.stride;
    }
    for (ptrdiff_t i = 0; i < count; i++, array.data += array.stride)
        buffer.data = move_slice(buffer, array, operand, dim + 1, store);
    return buffer.data;
}

/* Moves `rows` rows that lie `array.stride` apart. */
static void move_rows(const og_layout *layout, int slot, og_run buffer, og_run array,
                      ptrdiff_t rows, const og_tile *tile, int store) {
    const og_operand *operand = &layout->call->operands[slot];
    ptrdiff_t pitch = layout->slots[slot].pitch, step = array.stride, item = buffer.stride;
    if (operand->core_ndim == 0) return move(buffer, array, operand, rows, store);
    if (operand->core_ndim > 1) {
        for (ptrdiff_t row = 0; row < rows; row++, buffer.data += pitch, array.data += step)
            move_slice(buffer, array, operand, 0, store);
        return;
    }
    int whole_slices = layout->call->kernel->flags & OG_WHOLE_SLICES;
    ptrdiff_t length = whole_slices ? operand->core_shape[0] : tile->length;
    ptrdiff_t along = operand->core_stride[0];
    array.data += tile->start * along;
    int copies = array.type == buffer.type && operand->declared == array.type && !array.swapped;
    if (copies && rows > 1 && step == item && (item == 4 || item == 8)) {
        og_transpose(buffer.data, pitch, array.data, along, rows, length, (int)item, store);
    } else if (rows > 1 && (is_transposed(layout->call, operand) || length < 8)) {
        buffer.stride = pitch;
        for (ptrdiff_t i = 0; i < length; i++, buffer.data += item, array.data += along)
            move(buffer, array, operand, rows, store);
    } else {
        array.stride = along;
        for (ptrdiff_t row = 0; row < rows; row++, buffer.data += pitch, array.data += step)
            move(buffer, array, operand, length, store);
    }
}

void og_transfer(const og_layout *layout, int slot, char *memory, ptrdiff_t row,
                 const og_tile *tile, int store) {
    const og_call *call = layout->call;
    const og_operand *operand = &call->operands[slot];
    const og_access *access = &layout->slots[slot];
    if (access->size == 0) return;
    int type = call->kernel->slots[slot].type, inner = call->ndim - 1;
    og_run buffer = {memory, og_type_size[type], type, 0};
    og_run array = {NULL, operand->stride[inner], operand->type, operand->swapped};
    for (ptrdiff_t left = access->pitch ? tile->rows : 1, rows; left; left -= rows, row += rows) {
        rows = access->flat ? left : MIN(left, call->shape[inner] - row % call->shape[inner]);
        array.data = og_row_address(call, operand, row);
        move_rows(layout, slot, buffer, array, rows, tile, store);
        buffer.data += rows * access->pitch;
    }
}
