# Runs a native kernel on arguments whose shapes and dtypes have been planned for.

cdef extern from *:
    object PyArray_NewLikeArray(cnp.ndarray, cnp.NPY_ORDER, cnp.dtype, int)

cdef enum:
    STACK_OPERANDS = 16
    ELEMENTS_WORTH_THE_GIL = 512

cdef object MOST_ELEMENTS = 2**62  # leaves the engine room to round sizes up


cdef extern from "recycle.h":
    """
    static PyDataMem_Handler og_handler = {
        "opgen", 1, {NULL, og_allocate, og_allocate_zeros, og_reallocate, og_release}};
    #define og_new_handler() PyCapsule_New(&og_handler, "mem_handler", NULL)
    """
    const size_t OG_LARGE_RESULT
    void *PyDataMem_DefaultHandler
    object og_new_handler()
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object)

cdef object recycling = og_new_handler()


@cython.final
cdef class Port:
    """One operand of a kernel.

    It is the argument at `source`, or an item of `out`, or else the `fixed` array, or else a new
    array of `shape`. A core dimension lies at the negative `axis`. A `summed` result lacks loop
    dimensions, and one that is not `wanted` is None.
    """

    cdef Py_ssize_t source, out_item
    cdef object fixed
    cdef cnp.dtype dtype
    cdef int core_ndim, axis, ndim
    cdef cnp.npy_intp dims[OG_MAX_LOOP]
    cdef bint writes, summed, wanted
    cdef str name

    def __init__(
        self, name, dtype, core_ndim, axis=-1, *,
        source=-1, out_item=-1, fixed=None, shape=(), writes=False, summed=False, wanted=True,
    ):
        self.name, self.dtype, self.core_ndim, self.axis = name, dtype, core_ndim, axis
        self.source, self.out_item, self.fixed = source, out_item, fixed
        self.writes, self.summed, self.wanted = writes, summed, wanted
        if len(shape) > OG_MAX_LOOP:
            raise ValueError(f"an array has at most {OG_MAX_LOOP} dimensions, not {len(shape)}")
        self.ndim = len(shape)
        for dim in range(self.ndim):
            self.dims[dim] = shape[dim]

    cdef inline object given(self, tuple args):
        if self.source < 0:
            return self.fixed
        value = args[self.source]
        return value if self.out_item < 0 else value[self.out_item]

    cdef cnp.ndarray as_array(self, object value):
        if not cnp.PyArray_Check(value):
            return np.asarray(value, self.dtype)
        # The engine converts every dtype but long double itself. No plan writes to a long double.
        if cnp.PyArray_TYPE(<cnp.ndarray>value) in (cnp.NPY_LONGDOUBLE, cnp.NPY_CLONGDOUBLE):
            return value if self.writes else value.astype(self.dtype)
        return <cnp.ndarray>value

    cdef cnp.ndarray allocate(self, list others):
        cdef double size = self.dtype.itemsize
        cdef int dim
        if not self.wanted:
            return None
        for dim in range(self.ndim):
            size *= self.dims[dim]
        if size < OG_LARGE_RESULT or PyDataMem_GetHandler() is not <object>PyDataMem_DefaultHandler:
            return self.empty(others)
        before = PyDataMem_SetHandler(recycling)
        try:
            return self.empty(others)
        finally:
            PyDataMem_SetHandler(before)

    cdef cnp.ndarray empty(self, list others):
        """A new array in the memory order of the first operand of its shape, as a ufunc gives."""
        cdef cnp.ndarray like
        for like in others if self.ndim > 1 else ():
            if like is None or not self.is_filled_by(like):
                continue
            if cnp.PyArray_IS_C_CONTIGUOUS(like):
                break
            Py_INCREF(self.dtype)  # the new array takes this reference
            return PyArray_NewLikeArray(like, cnp.NPY_KEEPORDER, self.dtype, 0)
        Py_INCREF(self.dtype)
        return PyArray_NewFromDescr(
            <PyTypeObject *>ndarray_type, self.dtype, self.ndim, self.dims, NULL, NULL, 0, NULL
        )

    cdef inline bint is_filled_by(self, cnp.ndarray array) noexcept:
        cdef int dim
        cdef cnp.npy_intp size
        if array.ndim != self.ndim:
            return False
        for dim in range(self.ndim):
            size = array.shape[dim]
            if size != self.dims[dim] or (size > 1 and not array.strides[dim]):
                return False
        return True


cdef extern from "copying.h" nogil:
    void og_copy(char *to, const char *source, ptrdiff_t size, int workers, og_watch *watch)


cdef cnp.ndarray room_for(cnp.ndarray array):
    """An empty array of the same shape and dtype, in C order."""
    cdef Port port = Port.__new__(Port)
    port.dtype, port.ndim, port.wanted = array.descr, array.ndim, True
    memcpy(port.dims, array.shape, array.ndim * sizeof(cnp.npy_intp))
    return port.allocate([])


cpdef copied(cnp.ndarray array):
    """`array.copy("K")`. A large one takes recycled memory, and all threads."""
    cdef og_watch watch
    cdef ptrdiff_t size = cnp.PyArray_NBYTES(array)
    if not is_plain_array(array):
        return array.copy("K")
    if size < OG_LARGE_RESULT or not cnp.PyArray_IS_C_CONTIGUOUS(array):
        return cnp.PyArray_NewCopy(array, cnp.NPY_KEEPORDER)
    cdef cnp.ndarray copy = room_for(array)
    cdef int count = usable()
    og_start_watch(&watch)
    with nogil:
        og_copy(cnp.PyArray_BYTES(copy), cnp.PyArray_BYTES(array), size, count, &watch)
    if watch.outcome != OG_DONE:
        raise failure("copy", &watch)
    return copy


cdef int type_code(cnp.dtype dtype) noexcept:
    cdef char kind = dtype.kind
    cdef int size = dtype.itemsize
    cdef int width = (size > 1) + (size > 2) + (size > 4)
    if cnp.PyTypeNum_ISUSERDEF(dtype.type_num):  # planning allows no other user-defined dtype
        return OG_BFLOAT16
    if kind == b"f":
        return OG_FLOAT16 if size == 2 else OG_FLOAT32 if size == 4 else OG_FLOAT64
    if kind == b"c":
        return OG_COMPLEX64 if size == 8 else OG_COMPLEX128
    return OG_BOOL if kind == b"b" else (OG_INT8 if kind == b"i" else OG_UINT8) + width


cdef void describe(og_operand *operand, Port port, cnp.ndarray array, int loop_ndim) noexcept:
    if array is None:
        memset(operand, 0, sizeof(og_operand))
        return
    cdef int dim, core = 0, at = loop_ndim - (array.ndim - port.core_ndim)
    cdef int first_core = array.ndim - port.core_ndim + (port.axis + 1)
    operand.summed, operand.added = port.summed, False
    operand.data, operand.copy = cnp.PyArray_BYTES(array), NULL
    operand.type, operand.declared = type_code(array.descr), type_code(port.dtype)
    operand.swapped = cnp.PyArray_ISBYTESWAPPED(array)
    operand.aligned = cnp.PyArray_ISALIGNED(array)
    operand.core_ndim = port.core_ndim
    for dim in range(at):
        operand.stride[dim] = 0
    for dim in range(array.ndim):
        if first_core <= dim < first_core + port.core_ndim:
            operand.core_shape[core] = array.shape[dim]
            operand.core_stride[core] = array.strides[dim]
            core += 1
        else:
            operand.stride[at] = array.strides[dim] if array.shape[dim] > 1 else 0
            at += 1


cdef object failure(str op, og_watch *watch):
    """The exception for a call that ended early, with the op's name before its message."""
    cdef const char *outcome = watch.outcome
    if outcome == OG_OUT_OF_MEMORY:
        return MemoryError(f"{op}: there is no memory for its work arrays")
    if outcome:
        return ValueError(f"{op}: {outcome.decode('utf-8', 'replace')}")
    error = exception_of(watch)
    if type(error) is Interruption:
        return error.args[0]
    if isinstance(error, Exception) and len(error.args) == 1 and isinstance(error.args[0], str):
        error.args = (f"{op}: {error.args[0]}",)
    return error


@cython.final
cdef class Launch:
    """A planned call of a native kernel. `results` says which port each return is."""

    cdef str op
    cdef const og_entry *entry
    cdef tuple ports, results, target_names, without_scalars
    cdef og_call call
    cdef og_scalar *scalars
    cdef ptrdiff_t *work_sizes
    cdef bint keeps_gil, sums, is_empty

    def __cinit__(self, op, kernel, ports, results, loop, length, scalars, work_sizes):
        cdef Port port
        self.op, self.ports, self.results = op, tuple(ports), tuple(results)
        self.without_scalars = op, kernel, self.ports, self.results, loop, length
        if callable(kernel):  # it is compiled on first use, for this processor
            kernel = kernel(ISAS[og_best_isa()])
        self.entry = <const og_entry *>PyCapsule_GetPointer(kernel, "opgen.kernel")
        self.target_names = tuple([port.name for port in ports if port.writes and port.source >= 0])
        self.sums = any([port.summed for port in ports])
        self.scalars = <og_scalar *>PyMem_Malloc(len(scalars) * sizeof(og_scalar))
        self.work_sizes = <ptrdiff_t *>PyMem_Malloc(len(work_sizes) * sizeof(ptrdiff_t))
        if not self.scalars or not self.work_sizes:
            raise MemoryError
        for index, value in enumerate(scalars):
            if isinstance(value, float):
                self.scalars[index].real = value
            else:
                self.scalars[index].whole = value - 2**64 if value >= 2**63 else value
        for index, value in enumerate(work_sizes):
            self.work_sizes[index] = value
        self.call.scalars, self.call.work_sizes = self.scalars, self.work_sizes
        if len(loop) > OG_MAX_LOOP:
            raise ValueError(f"an array has at most {OG_MAX_LOOP} dimensions, not {len(loop)}")
        self.call.operand_count, self.call.length, self.call.ndim = len(ports), length, len(loop)
        elements = max(1, length)
        for index, value in enumerate(loop):
            self.call.shape[index] = value
            elements *= value
        if elements > MOST_ELEMENTS:
            raise ValueError(f"{op}: its arguments broadcast to too many elements, {elements}")
        self.is_empty = not elements
        self.keeps_gil = elements < ELEMENTS_WORTH_THE_GIL and not self.takes_whole_slices()

    def __dealloc__(self):
        PyMem_Free(self.scalars)
        PyMem_Free(self.work_sizes)

    def __call__(self, tuple args):
        return self.run(args)

    def with_scalars(self, scalars):
        """A copy with other scalars. Not for a cython body, since it drops the work arrays."""
        return Launch(*self.without_scalars, scalars, ())

    cdef inline bint takes_whole_slices(self) noexcept:
        return self.entry.builds[0].flags & OG_WHOLE_SLICES

    cdef object run(self, tuple args, dict copies=None):
        """For positions among the keys of `copies`, it may leave there the argument's bytes."""
        cdef Port port
        cdef Py_ssize_t index
        cdef list arrays = [None] * len(self.ports)
        for index in range(len(self.ports)):
            port = <Port>self.ports[index]
            value = port.given(args)
            arrays[index] = port.allocate(arrays) if value is None else port.as_array(value)
        if self.target_names:
            self.separate(arrays)
        self.execute(arrays, None if self.sums or self.is_empty else copies)
        if len(self.results) == 1:
            return self.result(self.results[0], arrays)
        return tuple([self.result(index, arrays) for index in self.results])

    cdef object result(self, Py_ssize_t index, list arrays):
        cdef cnp.ndarray array = arrays[index]
        if array is None or array.ndim or (<Port>self.ports[index]).source >= 0:
            return array
        return array[()]

    cdef int separate(self, list arrays) except -1:
        """Copies each input that the kernel could overwrite before it has read it."""
        cdef Port reader, writer
        cdef Py_ssize_t source, target
        cdef list targets = []
        for target in range(len(arrays)):
            writer = self.ports[target]
            if writer.writes and writer.source >= 0:
                targets.append(arrays[target])
        check_targets(self.op, self.target_names, targets)
        for target in range(len(arrays)):
            writer = self.ports[target]
            for source in range(len(arrays) if writer.writes and writer.source >= 0 else 0):
                reader = self.ports[source]
                if reader.writes or not bounds_meet(arrays[source], arrays[target]):
                    continue
                # A sweep reads each element before it writes the one in its place.
                if not self.takes_whole_slices() and same_elements(arrays[source], arrays[target]):
                    if reader.core_ndim == writer.core_ndim and reader.axis == writer.axis:
                        continue
                if may_overlap(arrays[source], arrays[target]):
                    arrays[source] = arrays[source].copy()

    cdef int execute(self, list arrays, dict copies=None) except -1:
        cdef og_operand on_stack[STACK_OPERANDS]
        cdef og_call call
        cdef og_watch watch
        cdef int index, isa = og_isa
        # Copy the call only up to the used part of `shape`, which is its last field.
        memcpy(&call, &self.call, <char *>&self.call.shape[self.call.ndim] - <char *>&self.call)
        while not self.entry.builds[isa]:
            isa -= 1
        call.kernel, call.operands, call.watch = self.entry.builds[isa], on_stack, &watch
        call.threads = 1 if self.keeps_gil else usable()
        og_start_watch(&watch)
        if call.operand_count > STACK_OPERANDS:
            room = PyBytes_FromStringAndSize(NULL, call.operand_count * sizeof(og_operand))
            call.operands = <og_operand *>PyBytes_AS_STRING(room)
        for index in range(call.operand_count):
            port, array = self.ports[index], arrays[index]
            describe(&call.operands[index], <Port>port, <cnp.ndarray>array, call.ndim)
            if copies and copies.get((<Port>port).source, False) is None:
                copies[(<Port>port).source] = copy = room_for(array)
                call.operands[index].copy = cnp.PyArray_BYTES(copy)
        if self.keeps_gil:
            (og_execute_summing if self.sums else og_execute)(&call)
        else:
            with nogil:
                (og_execute_summing if self.sums else og_execute)(&call)
        if watch.outcome != OG_DONE:
            raise failure(self.op, &watch)
