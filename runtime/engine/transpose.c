/* Transposes a tile of 4-byte or 8-byte elements between an array and a buffer. */
#include "transpose.h"

#include <string.h>

#include "layout.h"

#define INLINE static inline __attribute__((always_inline))
#if defined(__clang__)
#define NO_CARRIED_DEPENDENCE
#else
#define NO_CARRIED_DEPENDENCE _Pragma("GCC ivdep")
#endif
#define BLOCK_BYTES 16
/* How many steps ahead to prefetch. The processor does not predict strides that cross pages. */
#define AHEAD 16

typedef uint32_t quad __attribute__((vector_size(BLOCK_BYTES), aligned(1), may_alias));
typedef uint64_t pair __attribute__((vector_size(BLOCK_BYTES), aligned(1), may_alias));

INLINE void two_lines(char *to, ptrdiff_t to_step, pair a, pair b) {
    *(pair *)to = (pair){a[0], b[0]};
    *(pair *)(to + to_step) = (pair){a[1], b[1]};
}

/* Transposes a square with BLOCK_BYTES / size elements on each side. */
INLINE void block(char *to, ptrdiff_t to_step, const char *from, ptrdiff_t from_step, int size) {
    quad a = *(const quad *)from, b = *(const quad *)(from + from_step);
    if (size == 8) return two_lines(to, to_step, (pair)a, (pair)b);
    quad c = *(const quad *)(from + 2 * from_step), d = *(const quad *)(from + 3 * from_step);
    two_lines(to, to_step, (pair)(quad){a[0], b[0], a[1], b[1]},
              (pair)(quad){c[0], d[0], c[1], d[1]});
    two_lines(to + 2 * to_step, to_step, (pair)(quad){a[2], b[2], a[3], b[3]},
              (pair)(quad){c[2], d[2], c[3], d[3]});
}

/* Transposes element by element. With constant `runs` and `along`, it compiles to shuffles. */
INLINE void by_elements(char *restrict buffer, ptrdiff_t pitch, char *restrict array,
                        ptrdiff_t along, ptrdiff_t runs, ptrdiff_t count, int size, int store) {
    NO_CARRIED_DEPENDENCE
    for (ptrdiff_t i = 0; i < count; i++)
        for (ptrdiff_t run = 0; run < runs; run++) {
            char *ours = buffer + run * pitch + i * size, *theirs = array + i * along + run * size;
            memcpy(store ? theirs : ours, store ? ours : theirs, size);
        }
}

/* Transposes in square blocks. A last block that would not fit overlaps the one before it. */
INLINE void by_blocks(char *buffer, ptrdiff_t pitch, char *array, ptrdiff_t along, ptrdiff_t runs,
                      ptrdiff_t count, int size, int store) {
    const ptrdiff_t side = BLOCK_BYTES / size;
    for (ptrdiff_t next = 0; next < count; next += side) {
        ptrdiff_t first = MIN(next, count - side);
        if (along > 4 * CACHE_LINE)
            for (ptrdiff_t i = next + AHEAD; i < next + side + AHEAD && i < count; i++)
                for (ptrdiff_t byte = 0; byte < runs * size; byte += CACHE_LINE)
                    __builtin_prefetch(array + i * along + byte);
        char *ours = buffer + first * size, *theirs = array + first * along;
        for (ptrdiff_t wanted = 0; wanted < runs; wanted += side) {
            ptrdiff_t run = MIN(wanted, runs - side);
            if (store) block(theirs + run * size, along, ours + run * pitch, pitch, size);
            else block(ours + run * pitch, pitch, theirs + run * size, along, size);
        }
    }
}

INLINE void transpose(char *buffer, ptrdiff_t pitch, char *array, ptrdiff_t along, ptrdiff_t runs,
                      ptrdiff_t count, int size, int store) {
#define PACKED(n) \
    if (runs == n && along == n * size) \
        return by_elements(buffer, pitch, array, n * size, n, count, size, store);
    PACKED(2) PACKED(3) PACKED(4)
    if (MIN(runs, count) * size < BLOCK_BYTES)
        return by_elements(buffer, pitch, array, along, runs, count, size, store);
    by_blocks(buffer, pitch, array, along, runs, count, size, store);
}

#define PARAMETERS \
    (char *buffer, ptrdiff_t pitch, char *array, ptrdiff_t along, ptrdiff_t runs, ptrdiff_t count, \
     int size, int store)
#define WITH(size, store) (buffer, pitch, array, along, runs, count, size, store)

/* Constant arguments give each case a loop of its own. */
OG_FOR_EACH_ISA(any_case, PARAMETERS, WITH(size, store), {
    if (size == 4 && store) transpose WITH(4, 1);
    else if (size == 4) transpose WITH(4, 0);
    else if (store) transpose WITH(8, 1);
    else transpose WITH(8, 0);
})

void og_transpose PARAMETERS { any_case WITH(size, store); }
