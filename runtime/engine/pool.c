/* The thread pool: helper threads join the caller in running the tasks of a job. */
#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/resource.h>
#include <time.h>

#include "float_mode.h"

/* How long an idle thread spins before it sleeps: enough to span the Python code between two calls.
 * Waking a thread costs about as much. */
#define SPIN_NANOSECONDS 100000

/* A pool thread's stack is as large as the main thread's may get, within these bounds. */
#define LEAST_STACK ((size_t)16 << 20)
#define MOST_STACK ((size_t)256 << 20)
#define SIGNAL_STACK (1 << 17)

/* `door` is one atomic word: a job number, an OPEN bit that is set while helper threads may join
 * the job, and a count of those that have joined. */
#define OPEN ((uint64_t)1 << 31)
#define ENTERED(door) ((door) & (OPEN - 1))
#define JOB(door) ((door) >> 32)

typedef struct {
    _Alignas(64) atomic_ptrdiff_t next;
    ptrdiff_t end;
} share;

static struct {
    _Alignas(64) _Atomic uint64_t door;
    atomic_int workers;
    og_task run;
    void *context;
    og_watch *watch;
    _Alignas(64) atomic_uint finished;
    _Alignas(64) atomic_bool taken;
    atomic_int sleepers;
    int helpers;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    share shares[OG_MAX_THREADS];
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};

/* threadpoolctl uses this symbol to tell this library from others of the same file name. */
__attribute__((visibility("default"))) const int opgen_thread_pool = 1;

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static int64_t nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

/* Runs tasks until none is left. A worker starts on its own share, whose data its cache may still
 * hold, then takes from the others'. */
static void drain(int worker) {
    int workers = pool.workers;
    for (int offset = 0; offset < workers; offset++) {
        share *from = &pool.shares[(worker + offset) % workers];
        ptrdiff_t task;
        while ((task = atomic_fetch_add(&from->next, 1)) < from->end) {
            pool.run(pool.context, task, worker);
            if (!og_goes_on(pool.watch)) return;
        }
    }
}

static uint64_t await_job(uint64_t last_job, int spin) {
    uint64_t door;
    for (int64_t until = nanoseconds() + SPIN_NANOSECONDS; spin && nanoseconds() < until;)
        for (int turn = 0; turn < 32; turn++, relax())
            if (JOB(door = pool.door) != last_job) return door;
    pthread_mutex_lock(&pool.lock);
    pool.sleepers++;
    while (JOB(door = pool.door) == last_job) pthread_cond_wait(&pool.wake, &pool.lock);
    pool.sleepers--;
    pthread_mutex_unlock(&pool.lock);
    return door;
}

static void *help(void *number) {
    int worker = (int)(intptr_t)number;
    char signal_stack[SIGNAL_STACK]; /* lets faulthandler report a stack overflow */
    sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
    og_python.adopt_thread();
    for (uint64_t job = 0;;) {
        uint64_t door = await_job(job, worker < pool.workers);
        job = JOB(door);
        while (JOB(door) == job && (door & OPEN) && worker < pool.workers) {
            if (atomic_compare_exchange_weak(&pool.door, &door, door + 1)) {
                og_use_ieee();
                drain(worker);
                pool.finished++;
                break;
            }
        }
    }
    return NULL;
}

/* A forked child has none of the parent's threads, and starts its own when it needs them. */
static void forget_helpers(void) {
    pool.helpers = 0;
    pool.sleepers = 0;
    pool.door = 0;
    pool.taken = 0;
    pthread_mutex_init(&pool.lock, NULL);
    pthread_cond_init(&pool.wake, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, forget_helpers);
}

static size_t stack_bytes(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_STACK, &limit) || limit.rlim_cur < LEAST_STACK) return LEAST_STACK;
    return limit.rlim_cur > MOST_STACK ? MOST_STACK : limit.rlim_cur >> 20 << 20;
}

/* Starts threads until there are `helpers`. They block signals, which belong to Python's threads,
 * except those of a crash: a thread that blocks those dies without running a handler. */
static void hire(int helpers) {
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t at = 0; at < sizeof crashes / sizeof *crashes; at++)
        sigdelset(&blocked, crashes[at]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_attr_t settings;
    pthread_attr_init(&settings);
    pthread_attr_setstacksize(&settings, stack_bytes());
    pthread_attr_setdetachstate(&settings, PTHREAD_CREATE_DETACHED);
    for (pthread_t thread; pool.helpers < helpers; pool.helpers++)
        if (pthread_create(&thread, &settings, help, (void *)(intptr_t)(pool.helpers + 1))) break;
    pthread_attr_destroy(&settings);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* Waits for the helpers to finish. It keeps checking the watch, since only the calling thread can
 * notice Ctrl-C. */
static void await_helpers(unsigned entered) {
    for (int turn = 0; pool.finished != entered; turn += turn < 8192) {
        if (turn < 4096) {
            relax();
            continue;
        }
        og_goes_on(pool.watch);
        if (turn < 8192) sched_yield();
        else nanosleep(&(struct timespec){0, 50000}, NULL);
    }
}

void og_parallel(og_task run, void *context, ptrdiff_t count, int workers, og_watch *watch) {
    if (workers > count) workers = (int)count;
    if (workers < 2 || atomic_exchange(&pool.taken, 1)) {
        for (ptrdiff_t task = 0; task < count && (task == 0 || og_goes_on(watch)); task++)
            run(context, task, 0);
        return;
    }
    if (pool.helpers < workers - 1) hire(workers - 1);
    pool.run = run;
    pool.context = context;
    pool.watch = watch;
    pool.workers = workers;
    pool.finished = 0;
    for (int worker = 0; worker < workers; worker++) {
        pool.shares[worker].next = count * worker / workers;
        pool.shares[worker].end = count * (worker + 1) / workers;
    }
    pool.door = (JOB(pool.door) + 1) << 32 | OPEN;
    if (pool.sleepers) {
        pthread_mutex_lock(&pool.lock);
        pthread_cond_broadcast(&pool.wake);
        pthread_mutex_unlock(&pool.lock);
    }
    drain(0);
    /* Close the job, and wait only for the helpers that have joined it. */
    await_helpers(ENTERED(atomic_fetch_and(&pool.door, ~OPEN)));
    pool.taken = 0;
}
