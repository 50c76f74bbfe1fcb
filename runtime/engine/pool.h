/* The one thread pool that every generated package shares. */
#ifndef OPGEN_POOL_H
#define OPGEN_POOL_H

#include "watch.h"

#define OG_MAX_THREADS 1024

typedef void (*og_task)(void *context, ptrdiff_t task, int worker);

/* Runs tasks 0 to count - 1 on at most `workers` threads, the caller being worker 0.
 * If another thread is using the pool, the caller runs them all. No task starts once the watch
 * says that the call should end. */
void og_parallel(og_task run, void *context, ptrdiff_t count, int workers, og_watch *watch);

#endif
