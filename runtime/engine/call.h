/* A call as the engine gets it: a kernel, and the arrays that it works on. */
#ifndef OPGEN_CALL_H
#define OPGEN_CALL_H

#include "convert.h"
#include "watch.h"

#define OG_MAX_LOOP 64 /* NumPy's limit on dimensions */
#define OG_MAX_CORE 8

typedef struct {
    char *data; /* NULL for a result that is not wanted */
    char *copy; /* NULL, or where the call leaves the bytes of an input that has no gaps */
    int type, swapped, aligned;
    int declared; /* its type in the dtype format; values are rounded to it on their way */
    int summed;   /* whether it is a result summed over loop dimensions; see summing.h */
    int added;    /* whether it is such a sum, and the kernel adds to it where it lies */
    int core_ndim;
    ptrdiff_t core_shape[OG_MAX_CORE], core_stride[OG_MAX_CORE];
    ptrdiff_t stride[OG_MAX_LOOP]; /* 0 along a broadcast dimension */
} og_operand;

typedef struct {
    const og_kernel *kernel;
    const og_scalar *scalars;
    og_watch *watch;
    int operand_count;
    og_operand *operands;
    const ptrdiff_t *work_sizes; /* elements in each scratch array of a cython body */
    ptrdiff_t length;            /* of a formula's core dimension; 1 if it has none */
    ptrdiff_t whole;             /* elements in the call that this is a part of, or 0 */
    ptrdiff_t parts;             /* how many parts that has */
    int threads, ndim;
    ptrdiff_t shape[OG_MAX_LOOP];
} og_call;

#endif
