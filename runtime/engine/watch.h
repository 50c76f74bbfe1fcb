/* A watch tells a running call's threads to end early: when a stage fails, or a signal handler
 * raises, as Ctrl-C's does. */
#ifndef OPGEN_WATCH_H
#define OPGEN_WATCH_H

#include <pthread.h>
#include <stdatomic.h>

#include "opgen_kernel.h"

/* One for each call. All of its threads share it. */
typedef struct og_watch {
    _Atomic(const char *) outcome; /* OG_DONE, or what the first stage to fail returned */
    void *exception;               /* Python's, if the outcome is NULL; the caller owns it */
    int64_t next_check;            /* when to look for signals, in nanoseconds; 0 at first */
} og_watch;

/* What the engine needs from Python. Each function takes the GIL if it needs it. */
typedef struct {
    /* Lets an exception that is raised on this thread wait there until it is taken. */
    void (*adopt_thread)(void);
    /* Clears this thread's exception. Returns it if it is `wanted`. */
    void *(*take_exception)(int wanted);
    /* Returns 0, or -1 if a handler raised. */
    int (*run_signal_handlers)(void);
    /* As og_tile.fail. */
    const char *(*fail)(int is_index, const char *text, int64_t, int64_t, int64_t);
    pthread_t main_thread; /* the only one that runs signal handlers */
} og_python_hooks;

extern og_python_hooks og_python;

static inline void og_start_watch(og_watch *watch) { *watch = (og_watch){.outcome = OG_DONE}; }

/* Records what a stage returned. False if that ends the call. */
int og_report(og_watch *watch, const char *outcome);

/* False once the call should end. Call it between pieces of work: it takes a few nanoseconds,
 * and a call that is done within a tenth of a second never waits for the GIL. */
int og_goes_on(og_watch *watch);

#endif
