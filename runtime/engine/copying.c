/* Copies contiguous memory in pieces, which threads share. */
#include "copying.h"

#include <string.h>

#include "layout.h"
#include "pool.h"

/* Small enough that each thread copies the part that it will get of a kernel, and has it cached. */
#define PIECE ((ptrdiff_t)32 << 10)

typedef struct {
    char *to;
    const char *source;
    ptrdiff_t size;
} job;

static void copy_piece(void *context, ptrdiff_t piece, int worker) {
    const job *job = context;
    ptrdiff_t start = piece * PIECE;
    memcpy(job->to + start, job->source + start, MIN(PIECE, job->size - start));
}

void og_copy(char *to, const char *source, ptrdiff_t size, int threads, og_watch *watch) {
    og_parallel(copy_piece, &(job){to, source, size}, CEIL_DIV(size, PIECE), threads, watch);
}
