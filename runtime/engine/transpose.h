/* Moves a tile between an array whose runs lie side by side and a buffer of contiguous runs. */
#ifndef OPGEN_TRANSPOSE_H
#define OPGEN_TRANSPOSE_H

#include <stddef.h>

/* Element i of run r is at buffer + r * pitch + i * size, and at array + i * along + r * size.
 * `size` is 4 or 8. Copies to the array if `store` is set, and else from it. */
void og_transpose(char *buffer, ptrdiff_t pitch, char *array, ptrdiff_t along, ptrdiff_t runs,
                  ptrdiff_t count, int size, int store);

#endif
