# The bookkeeping of a backward pass, which would otherwise cost more than a small kernel.

from cpython.ref cimport Py_INCREF

cdef extern from *:
    object PyArray_NewFromDescr(
        PyTypeObject *, cnp.dtype, int, cnp.npy_intp *, cnp.npy_intp *, void *, int, void *
    )


cdef class Cotangents:
    """The total so far for each link. A link names a tracked value; None stands for a constant.

    Both methods take an item for each argument or result: a link, or a tuple of them.
    """

    cdef dict totals

    def __cinit__(self):
        self.totals = {}

    cpdef add(self, links, parts):
        remaining = iter(parts)
        for link in links:
            part = next(remaining, None)
            if link is None or part is None:
                continue
            if type(link) is tuple:
                self.add(link, part)
            else:
                total = self.totals.get(link)
                self.totals[link] = part if total is None else total + part

    cpdef bint reach(self, links) except -1:
        """False if all their totals are zero."""
        for link in links:
            if self.reach(link) if type(link) is tuple else link in self.totals:
                return True
        return False

    cpdef list take(self, links):
        """Removes the totals and gives them, with None for zero."""
        return [
            tuple(self.take(link)) if type(link) is tuple else self.totals.pop(link, None)
            for link in links
        ]


def are_alike(a, b):
    """True only for two plain arrays of one shape and dtype."""
    return (
        type(a) is ndarray_type
        and type(b) is ndarray_type
        and (<cnp.ndarray>a).descr is (<cnp.ndarray>b).descr
        and cnp.PyArray_SAMESHAPE(<cnp.ndarray>a, <cnp.ndarray>b)
    )


cdef object owner_address(cnp.ndarray array):
    cdef void *base = cnp.PyArray_BASE(array)
    return <size_t>(base if base else <void *>array)


def unshared(values, in_use, copy_traced):
    """Copies each array that is read-only, or may share memory with another or with one in use."""
    cdef set seen = {owner_address(value) for value in in_use if cnp.PyArray_Check(value)}
    cdef list fresh = []
    for value in values:
        if cnp.PyArray_Check(value):
            if not cnp.PyArray_ISWRITEABLE(value) or owner_address(value) in seen:
                value = value.copy()
            seen.add(owner_address(value))
            value = value[()] if cnp.PyArray_NDIM(value) == 0 else value
        elif isinstance(value, TracedBase):
            value = copy_traced(value)
        fresh.append(value)
    return fresh


def broadcast_view(cnp.ndarray array, tuple shape):
    """np.broadcast_to, which takes several times as long."""
    cdef cnp.npy_intp[OG_MAX_LOOP] dims, strides
    cdef int dim, own, ndim = len(shape)
    if not array.ndim <= ndim <= OG_MAX_LOOP:
        return np.broadcast_to(array, shape)  # for its error
    for dim in range(ndim):
        own = dim - (ndim - array.ndim)
        dims[dim], strides[dim] = shape[dim], 0
        if own >= 0 and array.shape[own] != 1:
            if array.shape[own] != dims[dim]:
                return np.broadcast_to(array, shape)
            strides[dim] = array.strides[own]
    Py_INCREF(array.descr)  # the new array takes this reference
    view = PyArray_NewFromDescr(
        <PyTypeObject *>ndarray_type, array.descr, ndim, dims, strides, array.data, 0, NULL
    )
    cnp.set_array_base(view, array)
    return view
