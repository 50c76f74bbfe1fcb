# The bookkeeping of a backward pass, which would otherwise cost more than a small kernel.

from cpython.ref cimport Py_INCREF

cdef extern from *:
    object PyArray_NewFromDescr(
        PyTypeObject *, cnp.dtype, int, cnp.npy_intp *, cnp.npy_intp *, void *, int, void *
    )


def play_backward(list tape, inputs, outputs, seeds):
    """The cotangent for each link among `inputs`, or None where it is zero.

    A link names a tracked value, and is None for a constant. A sequence of tensors has a tuple of
    them. The steps of the tape are described in `reverse.py`.
    """
    cdef dict totals = {}
    accumulate(totals, outputs, seeds)
    for call, values, results, wanted, sources, links in reversed(tape):
        if any_total(totals, links):
            found = call.op.grad.gradients(call, values, results, take(totals, links), wanted)
            accumulate(totals, sources, found.values())
    return take(totals, inputs)


cdef int accumulate(dict totals, links, parts) except -1:
    remaining = iter(parts)
    for link in links:
        part = next(remaining, None)
        if link is None or part is None:
            continue
        if type(link) is tuple:
            accumulate(totals, link, part)
        else:
            total = totals.get(link)
            totals[link] = part if total is None else total + part


cdef bint any_total(dict totals, links) except -1:
    for link in links:
        if any_total(totals, link) if type(link) is tuple else link in totals:
            return True
    return False


cdef list take(dict totals, links):
    return [
        tuple(take(totals, link)) if type(link) is tuple else totals.pop(link, None)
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


cdef object writable(cnp.ndarray array):
    """A written rule sees its cotangent as read-only, and so is a reshape or transpose of it."""
    owner = (<object>array).base
    is_whole = type(owner) is ndarray_type and owner.nbytes == array.nbytes
    if not is_whole or not cnp.PyArray_ISWRITEABLE(owner) or 0 in (<object>array).strides:
        return array.copy()
    view = array.view()
    view.setflags(write=True)
    return view


def unshared(values, in_use, copy_traced):
    """Copies each array that cannot be written, or may share memory with another one in use."""
    cdef set seen = {owner_address(value) for value in in_use if cnp.PyArray_Check(value)}
    cdef list fresh = []
    for value in values:
        if cnp.PyArray_Check(value):
            if owner_address(value) in seen:
                value = value.copy()
            elif not cnp.PyArray_ISWRITEABLE(value):
                value = writable(value)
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
