# Checks on arrays that a call writes to. They run before anything is written.

cdef bint bounds_meet(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef char *low[2]
    cdef char *high[2]
    return find_bounds(a, low, high) and find_bounds(b, low + 1, high + 1) and (
        low[0] < high[1] and low[1] < high[0]
    )


cdef bint find_bounds(cnp.ndarray array, char **low, char **high) noexcept:
    """False if the array is empty."""
    cdef int dim
    cdef Py_ssize_t reach
    low[0] = cnp.PyArray_BYTES(array)
    high[0] = low[0] + cnp.PyArray_ITEMSIZE(array)
    for dim in range(array.ndim):
        if array.shape[dim] == 0:
            return False
        reach = (array.shape[dim] - 1) * array.strides[dim]
        (low if reach < 0 else high)[0] += reach
    return True


cpdef bint may_overlap(cnp.ndarray a, cnp.ndarray b) except -1:
    return bounds_meet(a, b) and np.may_share_memory(a, b, 10_000)


cdef bint same_elements(cnp.ndarray a, cnp.ndarray b) noexcept:
    cdef size_t size = a.ndim * sizeof(cnp.npy_intp)
    return a is b or (
        cnp.PyArray_BYTES(a) == cnp.PyArray_BYTES(b)
        and cnp.PyArray_ITEMSIZE(a) == cnp.PyArray_ITEMSIZE(b)
        and a.ndim == b.ndim > 0
        and not memcmp(a.shape, b.shape, size)
        and not memcmp(a.strides, b.strides, size)
    )


cdef bint overlaps_itself(cnp.ndarray array) except -1:
    if cnp.PyArray_ISONESEGMENT(array):
        return False
    reach = cnp.PyArray_ITEMSIZE(array)
    for stride, size in sorted(zip(map(abs, (<object>array).strides), (<object>array).shape)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False


cpdef check_targets(str op, tuple names, list arrays):
    cdef Py_ssize_t index, earlier
    cdef cnp.ndarray array
    for index in range(len(arrays)):
        array = arrays[index]
        if not cnp.PyArray_ISWRITEABLE(array):
            raise ValueError(f"{op}: '{names[index]}' must be writable, but is read-only")
        if overlaps_itself(array):
            raise ValueError(
                f"{op}: '{names[index]}' is written, so its elements must not share memory, "
                "as those of a broadcast array do"
            )
        for earlier in range(index):
            if bounds_meet(array, arrays[earlier]) and np.shares_memory(array, arrays[earlier]):
                raise ValueError(
                    f"{op}: '{names[earlier]}' and '{names[index]}' are both written, "
                    "so they must not overlap, but do"
                )
