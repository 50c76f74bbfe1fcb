/* Records the first failure of a running call, and checks for signals such as Ctrl-C. */
#include "watch.h"

#include <time.h>

#define CHECK_NANOSECONDS 100000000

#ifdef CLOCK_MONOTONIC_COARSE
#define CHEAP_CLOCK CLOCK_MONOTONIC_COARSE
#else
#define CHEAP_CLOCK CLOCK_MONOTONIC
#endif

og_python_hooks og_python;

/* The thread that forks is the child's main thread. */
static void become_main(void) { og_python.main_thread = pthread_self(); }

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, become_main);
}

int og_report(og_watch *watch, const char *outcome) {
    if (outcome == OG_DONE) return 1;
    const char *none = OG_DONE;
    int is_first = atomic_compare_exchange_strong(&watch->outcome, &none, outcome);
    if (outcome == NULL) {
        void *exception = og_python.take_exception(is_first);
        if (is_first) watch->exception = exception;
    }
    return 0;
}

/* Signals are found by asking Python to run its handlers. Unlike installing our own, that works
 * with whichever handler a program has set. */
int og_goes_on(og_watch *watch) {
    if (atomic_load_explicit(&watch->outcome, memory_order_relaxed) != OG_DONE) return 0;
    if (!pthread_equal(pthread_self(), og_python.main_thread)) return 1;
    struct timespec clock;
    clock_gettime(CHEAP_CLOCK, &clock);
    int64_t now = clock.tv_sec * INT64_C(1000000000) + clock.tv_nsec;
    if (now < watch->next_check) return 1;
    int is_first = watch->next_check == 0;
    watch->next_check = now + CHECK_NANOSECONDS;
    return is_first || og_report(watch, og_python.run_signal_handlers() ? NULL : OG_DONE);
}
