/* Runs planned launches on XLA's buffers, without Python. */
#ifndef OPGEN_XLA_H
#define OPGEN_XLA_H

#include <fenv.h>

#include "engine.h"

/* The buffer behind an operand. Its index counts XLA's inputs and then its outputs. */
typedef struct {
    int index; /* -1 for an operand that keeps the data it was planned with */
    int64_t elements;
} og_xla_source;

/* A compiled program names its plan by `key`. Nothing tells when the last such program is gone,
 * so a plan and all that it points to stay for good. */
typedef struct og_xla_plan {
    const char *key, *op;
    const og_entry *entry;
    og_call call;
    og_xla_source *sources;
    int input_count, output_count, sums;
    const int *threads;
    /* Takes the GIL, and writes what a cython body raised. */
    void (*explain)(const struct og_xla_plan *, char **buffers, char *text, size_t room);
    struct og_xla_plan *next;
} og_xla_plan;

/* One thread at a time may add plans, while any others run them. */
void og_xla_add(og_xla_plan *plan);
const char *og_xla_run(const og_xla_plan *plan, char **buffers, int threads);
void *og_xla_handler(void *frame);

/* XLA's threads flush subnormals to zero. That would change results, and any pool thread that one
 * of them started would inherit it. These two bracket opgen's work there. */
#if defined(__x86_64__)
#include <xmmintrin.h>
typedef unsigned og_float_mode;
static inline void og_use_ieee(og_float_mode *before) {
    *before = _mm_getcsr();
    _mm_setcsr(*before & ~0x8040u);
}
static inline void og_restore_mode(const og_float_mode *before) { _mm_setcsr(*before); }
#else
typedef fenv_t og_float_mode;
static inline void og_use_ieee(og_float_mode *before) {
    fegetenv(before);
    fesetenv(FE_DFL_ENV);
}
static inline void og_restore_mode(const og_float_mode *before) { fesetenv(before); }
#endif

#endif
