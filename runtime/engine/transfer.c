/* Copies a tile of an operand between its array and its buffer, converting its type. */
#include "transfer.h"

#include <stdlib.h>

#include "accumulate.h"
#include "pool.h"
#include "transpose.h"

#define PIECE 32768 /* elements of a large slice that one thread moves at once */

/* Runs that lie `step` bytes apart. In a buffer, each run is contiguous. */
typedef struct {
    og_run run;
    ptrdiff_t step;
} plane;

char *og_row_address(const og_call *call, const og_operand *operand, ptrdiff_t row) {
    char *address = operand->data;
    for (int dim = call->ndim - 1; dim > 0; row /= call->shape[dim--])
        address += row % call->shape[dim] * operand->stride[dim];
    return address + row * operand->stride[0];
}

static void move(og_run buffer, og_run array, const og_operand *operand, ptrdiff_t count,
                 int store) {
    if (operand->summed) og_accumulate(array, buffer, count);
    else if (store) og_convert_via(array, operand->declared, buffer, count);
    else og_convert_via(buffer, operand->declared, array, count);
}

__attribute__((always_inline)) static inline void
move_plane(plane buffer, plane array, const og_operand *operand, ptrdiff_t runs, ptrdiff_t count,
           int store) {
    ptrdiff_t item = buffer.run.stride, stride = array.run.stride;
    if (runs == 1 || (buffer.step == count * item && array.step == count * stride))
        return move(buffer.run, array.run, operand, runs * count, store);
    int copies = array.run.type == buffer.run.type && operand->declared == array.run.type &&
                 !array.run.swapped && !operand->summed;
    if (copies && array.step == item && (item == 4 || item == 8))
        return og_transpose(buffer.run.data, buffer.step, array.run.data, stride, runs, count,
                            (int)item, store);
    int far_apart = array.step != 0 && labs(array.step) < labs(stride) && labs(stride) > CACHE_LINE;
    if (count < 8 ? runs > count : far_apart && runs >= 8) { /* walk across the runs instead */
        buffer.run.stride = buffer.step, array.run.stride = array.step;
        buffer.step = item, array.step = stride;
        ptrdiff_t held = runs;
        runs = count, count = held;
    }
    for (; runs; runs--, buffer.run.data += buffer.step, array.run.data += array.step)
        move(buffer.run, array.run, operand, count, store);
}

/* Moves one slice of any rank. Returns where it ends in the buffer. */
static char *move_slice(og_run buffer, og_run array, const og_operand *operand, int dim,
                        int store) {
    ptrdiff_t count = operand->core_shape[dim];
    /* Axes that are contiguous with each other count as one. */
    for (; dim < operand->core_ndim - 1; count *= operand->core_shape[++dim])
        if (operand->core_stride[dim] != operand->core_shape[dim + 1] * operand->core_stride[dim + 1])
            break;
    array.stride = operand->core_stride[dim];
    if (dim == operand->core_ndim - 1) {
        move(buffer, array, operand, count, store);
        return buffer.data + count * buffer.stride;
    }
    for (ptrdiff_t i = 0; i < count; i++, array.data += array.stride)
        buffer.data = move_slice(buffer, array, operand, dim + 1, store);
    return buffer.data;
}

typedef struct {
    og_run buffer, array;
    const og_operand *operand;
    ptrdiff_t lines, line_size; /* a piece's length along the first axis, and the elements of each */
    int store;
} pieces;

static void move_piece(void *context, ptrdiff_t piece, int worker) {
    pieces own = *(const pieces *)context;
    og_operand part = *own.operand;
    ptrdiff_t first = piece * own.lines;
    part.core_shape[0] = MIN(own.lines, part.core_shape[0] - first);
    own.buffer.data += first * own.line_size * own.buffer.stride;
    own.array.data += first * part.core_stride[0];
    move_slice(own.buffer, own.array, &part, 0, own.store);
}

/* Moves a slice on the threads that its kernel will use. */
static void move_large_slice(og_run buffer, og_run array, const og_operand *operand, ptrdiff_t size,
                             const og_tile *tile, int store) {
    ptrdiff_t line_size = size / operand->core_shape[0], lines = CEIL_DIV(PIECE, line_size);
    og_parallel(move_piece, &(pieces){buffer, array, operand, lines, line_size, store},
                CEIL_DIV(operand->core_shape[0], lines), tile->threads, tile->watch);
}

/* Moves `rows` rows that lie `array.stride` apart. */
static void move_rows(const og_layout *layout, int slot, og_run buffer, og_run array,
                      ptrdiff_t rows, const og_tile *tile, int store) {
    const og_operand *operand = &layout->call->operands[slot];
    ptrdiff_t pitch = layout->slots[slot].pitch, step = array.stride;
    if (operand->core_ndim == 0) return move(buffer, array, operand, rows, store);
    int whole_slices = layout->call->kernel->flags & OG_WHOLE_SLICES;
    ptrdiff_t size = layout->slots[slot].size;
    int is_shared = whole_slices && tile->threads > 1 && size >= 2 * PIECE;
    if (operand->core_ndim > 1 || is_shared) {
        for (ptrdiff_t row = 0; row < rows; row++, buffer.data += pitch, array.data += step)
            if (is_shared) move_large_slice(buffer, array, operand, size, tile, store);
            else move_slice(buffer, array, operand, 0, store);
        return;
    }
    ptrdiff_t length = whole_slices ? operand->core_shape[0] : tile->length;
    ptrdiff_t along = operand->core_stride[0];
    array.data += tile->start * along;
    plane ours = {buffer, pitch};
    if (layout->by_columns)
        return move_plane(ours, (plane){array, along}, operand, length, rows, store);
    array.stride = along;
    move_plane(ours, (plane){array, step}, operand, rows, length, store);
}

void og_transfer(const og_layout *layout, int slot, char *memory, ptrdiff_t row,
                 const og_tile *tile, int store) {
    const og_call *call = layout->call;
    const og_operand *operand = &call->operands[slot];
    const og_access *access = &layout->slots[slot];
    if (access->size == 0) return;
    int type = call->kernel->slots[slot].type, inner = call->ndim - 1;
    ptrdiff_t run = call->shape[inner], item = og_type_size[type];
    ptrdiff_t row_bytes = layout->by_columns ? item : access->pitch;
    og_run buffer = {memory, item, type, 0};
    og_run array = {NULL, operand->stride[inner], operand->type, operand->swapped};
    for (ptrdiff_t left = row_bytes ? tile->rows : 1, rows; left; left -= rows, row += rows) {
        array.data = og_row_address(call, operand, row);
        if (layout->spans_runs && !access->flat && operand->core_ndim == 0 && row_bytes == item) {
            ptrdiff_t outer = call->shape[inner - 1];
            ptrdiff_t runs = MIN(left / run, outer - row / run % outer);
            move_plane((plane){buffer, run * item}, (plane){array, operand->stride[inner - 1]},
                       operand, runs, run, store);
            rows = runs * run;
        } else {
            rows = access->flat ? left : MIN(left, run - row % run);
            move_rows(layout, slot, buffer, array, rows, tile, store);
        }
        buffer.data += rows * row_bytes;
    }
}
