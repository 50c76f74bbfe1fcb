/* Moves a tile of an operand between its array and its buffer. */
#ifndef OPGEN_TRANSFER_H
#define OPGEN_TRANSFER_H

#include "layout.h"

char *og_row_address(const og_call *call, const og_operand *operand, ptrdiff_t row);

/* To the buffer, or back if `store` is set. A summed operand's values are added, not copied. */
void og_transfer(const og_layout *layout, int slot, char *buffer, ptrdiff_t first_row,
                 const og_tile *tile, int store);

#endif
