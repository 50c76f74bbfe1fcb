#include "transpose.h"

#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define BLOCK_BYTES 16
#define CACHE_LINE 64
/* The processor does not foresee steps that cross pages, so they are fetched this far ahead. */
#define AHEAD 16

typedef uint32_t quad __attribute__((vector_size(BLOCK_BYTES), aligned(1), may_alias));
typedef uint64_t pair __attribute__((vector_size(BLOCK_BYTES), aligned(1), may_alias));

INLINE void two_lines(char *to, ptrdiff_t to_step, pair a, pair b) {
    *(pair *)to = (pair){a[0], b[0]};
    *(pair *)(to + to_step) = (pair){a[1], b[1]};
}

/* A square of BLOCK_BYTES / size elements. */
INLINE void block(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, int size) {
    quad a = *(const quad *)from, b = *(const quad *)(from + from_step);
    if (size == 8) return two_lines(to, to_step, (pair)a, (pair)b);
    quad c = *(const quad *)(from + 2 * from_step), d = *(const quad *)(from + 3 * from_step);
    two_lines(to, to_step, (pair)(quad){a[0], b[0], a[1], b[1]},
              (pair)(quad){c[0], d[0], c[1], d[1]});
    two_lines(to + 2 * to_step, to_step, (pair)(quad){a[2], b[2], a[3], b[3]},
              (pair)(quad){c[2], d[2], c[3], d[3]});
}

INLINE void transpose(char *buffer, ptrdiff_t pitch, char *array, ptrdiff_t along, ptrdiff_t rows,
                      ptrdiff_t length, int size, int store) {
    const ptrdiff_t side = BLOCK_BYTES / size;
    for (ptrdiff_t first = 0; first < length; first += side) {
        ptrdiff_t last = first + side < length ? first + side : length, row = 0;
        for (ptrdiff_t i = first + AHEAD; i < last + AHEAD && i < length; i++)
            for (ptrdiff_t byte = 0; byte < rows * size; byte += CACHE_LINE)
                __builtin_prefetch(array + i * along + byte);
        for (; last - first == side && row + side <= rows; row += side) {
            char *ours = buffer + row * pitch + first * size;
            char *theirs = array + first * along + row * size;
            if (store) block(theirs, along, ours, pitch, size);
            else block(ours, pitch, theirs, along, size);
        }
        for (ptrdiff_t i = first; i < last; i++)
            for (ptrdiff_t r = row; r < rows; r++) {
                char *ours = buffer + r * pitch + i * size, *theirs = array + i * along + r * size;
                memcpy(store ? theirs : ours, store ? ours : theirs, size);
            }
    }
}

void og_transpose(char *buffer, ptrdiff_t pitch, char *array, ptrdiff_t along, ptrdiff_t rows,
                  ptrdiff_t length, int size, int store) {
    /* Constant arguments give each case a loop of its own. */
    if (size == 4 && store) transpose(buffer, pitch, array, along, rows, length, 4, 1);
    else if (size == 4) transpose(buffer, pitch, array, along, rows, length, 4, 0);
    else if (store) transpose(buffer, pitch, array, along, rows, length, 8, 1);
    else transpose(buffer, pitch, array, along, rows, length, 8, 0);
}
