# Decides which primals reverse mode need not copy at the start, and keeps their later copies.

cdef enum:
    WORTH_DEFERRING = 1 << 15  # bytes; a smaller primal is always copied at the start
    WORTH_BORROWING = 1 << 17  # bytes; a smaller primal is copied sooner than a function is searched

# The shape and dtype of each table that a sparse gather has taken. So a gather that no search finds
# costs a copy only in its first step.
known_tables = set()


cdef inline bint is_plain_float(value) noexcept:
    """Whether it is an array of float16, float32 or float64 in this machine's byte order."""
    return (
        type(value) is ndarray_type
        and cnp.PyArray_TYPE(<cnp.ndarray>value) in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE, cnp.NPY_FLOAT16)
        and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value)
    )


cdef object snapshot(general, value):
    """`general.snapshot`, with a short way for the usual array."""
    is_usual = type(value) is ndarray_type and cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>value)
    return copied(value) if is_usual else general.snapshot(value)


@cython.final
cdef class Loans:
    """The primals that a transform works on in place, for good or at first.

    One that its function cannot write to is *borrowed*: it is copied only if something that
    outlasts the transform needs its values. One that may be the table of a sparse gather is
    *deferred*: it is copied when another op first takes it. Any other is copied at the start.
    """

    cdef object general  # as in reversing.pxi
    cdef list arrays, copies  # those that are borrowed, which are C-contiguous
    cdef bint gathers_rows
    # By the id of a deferred primal's view: the view, until its copy takes its place.
    cdef readonly dict deferred
    cdef set tables  # the ids of the arrays that a sparse gather has taken

    def __cinit__(self, general, list primals, function):
        """`function` has the function, and the arguments that it gets beside the primals."""
        self.general, self.deferred, self.tables = general, {}, set()
        large = [each for each in primals if self.may_stay(each, WORTH_BORROWING)]
        simple = [each for each in large if is_plain_float(each) and each.flags.c_contiguous]
        self.arrays = simple if simple and not may_reach(function, simple) else []
        self.copies = [None] * len(self.arrays)
        if len(self.arrays) < len(large):
            self.gathers_rows = any(map(general.gathers_rows, ops_in_sight(function)))

    cdef bint may_stay(self, primal, Py_ssize_t least_bytes) except -1:
        """An array of integers may not: it goes to the function as it is, to write to."""
        if type(primal) is not ndarray_type or cnp.PyArray_NBYTES(primal) < least_bytes:
            return False
        return is_plain_float(primal) or self.general.is_inexact(primal.dtype)

    cdef object taken(self, primal):
        """What the transform works on: a view, which the caller cannot reshape, or a copy."""
        if not self.may_stay(primal, WORTH_DEFERRING):
            return snapshot(self.general, primal)
        for array in self.arrays:
            if array is primal:
                return primal.view()
        if not (self.gathers_rows or (primal.shape, primal.dtype) in known_tables):
            return snapshot(self.general, primal)
        view = primal.view()
        self.deferred[id(view)] = view
        return view

    def as_table(self, value):
        """The array from which a sparse gather takes its rows."""
        table = self.deferred.get(id(value), value)
        self.tables.add(id(table))
        if self.may_stay(table, WORTH_DEFERRING):
            known_tables.add((table.shape, table.dtype))
        return table

    cpdef settled(self, value):
        """The copy of a deferred primal, which is made only once. Else the value."""
        if self.deferred.get(id(value)) is value is not None:
            self.deferred[id(value)] = snapshot(self.general, value)
        return self.deferred.get(id(value), value)

    cpdef returned(self, value):
        """The value, or the same part of a copy if it lies in a borrowed array."""
        cdef Py_ssize_t at = self.home_of(value)
        if at < 0:
            return value
        if self.copies[at] is None:
            self.copies[at] = copied(self.arrays[at])
        cdef cnp.ndarray part = value, copy = self.copies[at]
        cdef Py_ssize_t offset = part.data - (<cnp.ndarray>self.arrays[at]).data
        Py_INCREF(part.descr)  # the new array takes this reference
        view = PyArray_NewFromDescr(
            <PyTypeObject *>ndarray_type, part.descr, part.ndim, part.shape, part.strides,
            copy.data + offset, cnp.NPY_ARRAY_WRITEABLE, NULL
        )
        cnp.set_array_base(view, copy)
        return view

    cdef Py_ssize_t home_of(self, value) noexcept:
        """The position of the borrowed array in which a value lies, or -1."""
        cdef char *low
        cdef char *high
        cdef cnp.ndarray array
        if cnp.PyArray_Check(value) and find_bounds(<cnp.ndarray>value, &low, &high):
            for at in range(len(self.arrays)):
                array = <cnp.ndarray>self.arrays[at]
                if array.data <= low and high <= array.data + cnp.PyArray_NBYTES(array):
                    return at
        return -1

    cdef Py_ssize_t lacks_copy(self, value) noexcept:
        """The position of an array with no copy yet, if the value is all of it. Else -1."""
        cdef Py_ssize_t at = self.home_of(value)
        if at < 0 or self.copies[at] is not None or not cnp.PyArray_ISONESEGMENT(value):
            return -1
        return at if cnp.PyArray_NBYTES(value) == cnp.PyArray_NBYTES(self.arrays[at]) else -1
