/* Copies values between layouts and types. */
#ifndef OPGEN_CONVERT_H
#define OPGEN_CONVERT_H

#include "opgen_kernel.h"

/* Values `stride` bytes apart, at any alignment. */
typedef struct {
    char *data;
    ptrdiff_t stride;
    int type;
    int swapped; /* in the other byte order */
} og_run;

extern const uint8_t og_type_size[];

/* The instruction set in use. */
extern int og_isa;

int og_best_isa(void);

/* A complex value that goes to a real type loses its imaginary part. */
void og_convert(og_run to, og_run from, ptrdiff_t count);

/* The same, with each value rounded to the type `via` on the way. */
void og_convert_via(og_run to, int via, og_run from, ptrdiff_t count);

#endif
