# What the engine's C code needs from Python: exceptions from any thread, and signal handlers.

from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_DECREF
from libc.stdint cimport int64_t

import threading

cdef extern from "watch.h" nogil:
    """
    /* On a thread that Python does not know, an exception ends with the `with gil` block that
     * raised it. A thread state keeps it, and making one needs no GIL. */
    static void og_adopt_thread(void) {
        if (Py_IsInitialized() && !PyGILState_GetThisThreadState())
            PyThreadState_New(PyInterpreterState_Main());
    }
    static int og_propagate(void) { return -1; }
    #define og_thread_of(ident) ((pthread_t)(ident))
    """
    ctypedef struct pthread_t:
        pass
    ctypedef struct og_python_hooks:
        void (*adopt_thread)() noexcept nogil
        void *(*take_exception)(int) noexcept nogil
        int (*run_signal_handlers)() except -1 nogil
        const char *(*fail)(int, const char *, int64_t, int64_t, int64_t) except NULL nogil
        pthread_t main_thread
    og_python_hooks og_python

    void og_adopt_thread() noexcept
    int og_propagate() except -1
    pthread_t og_thread_of(unsigned long)


cdef void *take_exception(int wanted) noexcept with gil:
    try:
        og_propagate()
    except BaseException as error:
        if wanted:
            Py_INCREF(error)
            return <void *>error
    return NULL


cdef int run_signal_handlers() except -1 with gil:
    try:
        return PyErr_CheckSignals()
    except BaseException as error:
        raise Interruption(error) from None


cdef const char *fail(
    int is_index, const char *text, int64_t a, int64_t b, int64_t c
) except NULL with gil:
    raise (IndexError if is_index else ValueError)(text.decode("utf-8", "replace").format(a, b, c))


class Interruption(BaseException):
    """Wraps what a signal handler raised, so that the op's name is not added to its message."""


cdef object exception_of(og_watch *watch):
    """The watch's exception. It takes over the reference that the watch holds."""
    error = <object>watch.exception
    Py_DECREF(error)
    return error


og_python.adopt_thread = og_adopt_thread
og_python.take_exception = take_exception
og_python.run_signal_handlers = run_signal_handlers
og_python.fail = fail
og_python.main_thread = og_thread_of(threading.main_thread().ident)
