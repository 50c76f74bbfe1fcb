/* Runs planned launches on XLA's buffers, without Python. */
#ifndef OPGEN_XLA_H
#define OPGEN_XLA_H

#include "call.h"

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
    /* Takes the GIL, and writes the watch's exception as text. */
    void (*explain)(og_watch *, char *text, size_t room);
    struct og_xla_plan *next;
} og_xla_plan;

/* Any thread may add plans, while others run them. */
void og_xla_add(og_xla_plan *plan);
void *og_xla_handler(void *frame);

#endif
