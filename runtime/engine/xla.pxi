# Specialises a launch to dense buffers, and registers it for XLA's handler in xla.c.

from cpython.exc cimport PyErr_SetInterrupt
from cpython.pycapsule cimport PyCapsule_New
from libc.stdio cimport snprintf

cdef extern from "xla.h" nogil:
    """
    #define og_entry_name(entry) ((entry)->name)
    static _Alignas(64) char og_no_data[64];
    """
    const char *og_entry_name(const og_entry *)
    char og_no_data[64]

    ctypedef struct og_xla_source:
        int index
        int64_t elements
    ctypedef struct og_xla_plan:
        const char *key
        const char *op
        const og_entry *entry
        og_call call
        og_xla_source *sources
        int input_count, output_count, sums
        const int *threads
        void (*explain)(og_watch *, char *, size_t) noexcept nogil

    void og_xla_add(og_xla_plan *)
    void *og_xla_handler(void *)

cdef extern from "float_mode.h" nogil:
    ctypedef unsigned long long og_float_mode
    og_float_mode og_use_ieee()
    void og_restore_mode(og_float_mode)

cdef dict xla_plans = {}  # by key


def xla_handler():
    return PyCapsule_New(<void *>og_xla_handler, NULL, NULL)


def with_subnormals(function, *args):
    """Calls `function` in IEEE's default floating-point mode; XLA's threads flush subnormals."""
    cdef og_float_mode before = og_use_ieee()
    try:
        return function(*args)
    finally:
        og_restore_mode(before)


cdef void explain(og_watch *watch, char *text, size_t room) noexcept with gil:
    error = exception_of(watch)
    if type(error) is Interruption:
        error = error.args[0]
    cdef bytes message = f"{type(error).__name__}: {error}".encode("utf-8", "replace")
    snprintf(text, room, "%s", <const char *>message)
    if isinstance(error, KeyboardInterrupt):  # XLA passes on only text, so raise Ctrl-C again
        PyErr_SetInterrupt()


cdef cnp.ndarray dense_model(shape, cnp.dtype dtype):
    """An array in C order that has no memory, and is never read."""
    cdef cnp.npy_intp dims[OG_MAX_LOOP]
    if len(shape) > OG_MAX_LOOP:
        raise ValueError(f"an array has at most {OG_MAX_LOOP} dimensions, not {len(shape)}")
    for dim, size in enumerate(shape):
        dims[dim] = size
    Py_INCREF(dtype)  # the new array takes this reference
    return PyArray_NewFromDescr(
        <PyTypeObject *>ndarray_type, dtype, len(shape), dims, NULL, og_no_data, 0, NULL
    )


cdef class XlaPlan:
    """A launch on XLA's buffers, which writes to no argument.

    `given` has a shape and dtype at each tensor's position. XLA passes the arguments at the
    positions in `inputs`, and allocates the `outputs` that are not None. Those are a shape and
    dtype for each return. A formula can skip `unused` returns.
    """

    cdef og_xla_plan plan
    cdef Launch launch
    cdef bytes op, key
    cdef readonly list inputs, outputs
    # Identifies the plan, without any address. It and the scalars decide the results.
    cdef readonly bytes content

    def __cinit__(self, Launch launch not None, given, unused):
        cdef Port port
        cdef Py_ssize_t at, count = len(launch.ports)
        self.launch, self.op, self.inputs, self.outputs = launch, launch.op.encode(), [], []
        self.plan.call, self.plan.entry, self.plan.sums = launch.call, launch.entry, launch.sums
        self.plan.op, self.plan.threads, self.plan.explain = self.op, &threads, explain
        self.plan.call.operands = <og_operand *>PyMem_Malloc(count * sizeof(og_operand))
        self.plan.sources = <og_xla_source *>PyMem_Malloc(count * sizeof(og_xla_source))
        if not self.plan.call.operands or not self.plan.sources:
            raise MemoryError
        if launch.target_names:
            raise ValueError(f"{launch.op}: XLA's buffers cannot be updated in place")
        memset(self.plan.call.operands, 0, count * sizeof(og_operand))
        arrays, buffers = [port.fixed for port in launch.ports], []
        for at, port in enumerate(launch.ports):
            if port.source >= 0:
                arrays[at] = dense_model(given[port.source].shape, given[port.source].dtype)
                self.inputs.append(port.source)
                buffers.append(at)
        for index, at in enumerate(launch.results):
            port = launch.ports[at]
            wanted = port.wanted and (index not in unused or launch.takes_whole_slices())
            if wanted:
                arrays[at] = dense_model([port.dims[dim] for dim in range(port.ndim)], port.dtype)
                buffers.append(at)
            self.outputs.append((arrays[at].shape, port.dtype) if wanted else None)
        self.plan.input_count = len(self.inputs)
        self.plan.output_count = len(buffers) - len(self.inputs)
        for at, array in enumerate(arrays):
            describe(&self.plan.call.operands[at], launch.ports[at], array, launch.call.ndim)
            self.plan.sources[at].index = buffers.index(at) if at in buffers else -1
            self.plan.sources[at].elements = 0 if array is None else array.size
        self.content = self.described(arrays)

    def __dealloc__(self):
        PyMem_Free(self.plan.call.operands)
        PyMem_Free(self.plan.sources)

    cdef bytes described(self, list arrays):
        cdef Launch launch = self.launch
        cdef Port port
        facts = [
            <bytes>og_entry_name(launch.entry),
            launch.call.length,
            [launch.call.shape[dim] for dim in range(launch.call.ndim)],
        ]
        for port, array in zip(launch.ports, arrays):
            facts.append((port.dtype.name, port.core_ndim, port.axis, port.source, port.summed))
            facts.append(None if array is None else (array.shape, array.dtype.name))
            if port.fixed is not None and 0 not in array.strides:  # else it is all zeros
                facts.append(array.tobytes())
        return repr(facts).encode()

    def register(self, str key):
        """Registers the plan for good. Returns `key`, extended if another kernel has it."""
        cdef XlaPlan known
        while True:
            self.key = key.encode()
            known = xla_plans.setdefault(key, self)
            if known is self:
                Py_INCREF(self)  # XLA may still be running while Python shuts down
                self.plan.key = self.key
                usable()  # XLA's handler reads the number of threads, and cannot ask Python
                og_xla_add(&self.plan)
            if known.plan.entry == self.plan.entry:
                return key
            key += "+"
