#ifndef OG_SPECIAL_H
#define OG_SPECIAL_H

#include <stddef.h>

/* A function with SciPy's name for it, and its loops as a ufunc: for float32, and for float64. */
typedef void og_ufunc_loop(char **data, const ptrdiff_t *count, const ptrdiff_t *steps, void *);
typedef struct {
    char *name;
    int arity;
    og_ufunc_loop *loops[2];
} og_special_function;

/* The last has no name. */
extern og_special_function og_special_functions[];

#endif
