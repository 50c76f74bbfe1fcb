# How many threads a call may use. _kernels/threads.py makes the decision.

cdef extern from "pool.h":
    """
    static _Thread_local int og_works_alone;
    """
    enum: OG_MAX_THREADS
    int og_works_alone

cdef int threads = 0  # 0 until a call needs the number
cdef object default_threads = None


def set_threads(count):
    """Sets the number of threads. With 0, the next large call asks for the default."""
    global threads
    threads = min(count, OG_MAX_THREADS)


def ask_for_threads(ask):
    global default_threads
    default_threads = ask


def get_threads():
    return usable()


def work_alone(int change):
    """While the count is above zero, calls from this thread do not use the pool."""
    global og_works_alone
    og_works_alone += change


cdef inline int usable() except -1:
    if not threads:
        set_threads(default_threads())
    return 1 if og_works_alone else max(1, threads)
