# The primals that reverse mode works on in place (see tape/loans.py), and their copies.


@cython.final
cdef class Borrowed:
    """C-contiguous arrays of the caller. Each is copied once, when its values must outlast a call."""

    cdef list arrays, copies

    def __init__(self, list arrays):
        self.arrays, self.copies = arrays, [None] * len(arrays)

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
        """The position of the array in which a value lies, or -1."""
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
