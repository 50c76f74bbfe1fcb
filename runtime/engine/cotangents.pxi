# Plays the tape of a backward pass and sums its cotangents. This is compiled, since in Python it
# would take longer than a small kernel.


cdef class Pieces:
    """A cotangent that is zero outside some slices, kept so that each costs only its own size.

    `place(parts, keys, shape)` makes the whole array.
    """

    cdef object place, shape
    cdef list parts, keys
    # How many more elements may be collected. Once the parts are as large as the whole array,
    # building that array costs no more than computing them did.
    cdef Py_ssize_t room

    def __init__(self, place, model, key, part):
        self.place, self.shape, self.parts, self.keys = place, model.shape, [part], [key]
        self.room = model.size - part.size

    cdef int extend(self, Pieces other) except -1:
        self.parts += other.parts
        self.keys += other.keys
        self.room -= sum([part.size for part in other.parts])

    cdef object placed(self):
        return self.place(tuple(self.parts), tuple(self.keys), self.shape)


cdef class RowsBase:
    """Marks `RowTensor`, the cotangent that is zero outside some rows, which loads on first use."""


cdef class Total:
    """The sum of the cotangents of a value that is used more than once.

    They are added in pairs, since a running sum of narrow floats would stall in a long loop.
    """

    cdef list sums  # partial sums: one for each set bit of `count`, of that many parts
    cdef size_t count
    cdef Pieces pieces
    cdef list rows  # the parts that are RowTensors, which are joined once, at the end

    def __cinit__(self):
        self.sums = []

    cdef int add(self, object part) except -1:
        if isinstance(part, RowsBase):
            if self.rows is None:
                self.rows = []
            self.rows.append(part)
            return 0
        if type(part) is Pieces:
            if self.pieces is None:
                self.pieces = part
            else:
                self.pieces.extend(part)
            if self.pieces.room >= 0:
                return 0
            part, self.pieces = self.pieces.placed(), None
        cdef size_t carry = self.count
        while carry & 1:
            part, carry = self.sums.pop() + part, carry >> 1
        self.sums.append(part)
        self.count += 1

    cdef object whole(self):
        """A RowTensor if all the parts are, and else an array."""
        if self.rows is not None:
            rows = self.rows[0]._joined(self.rows)
            if not self.sums and self.pieces is None:
                return rows
            self.sums.append(np.asarray(rows))
        total = self.sums.pop() if self.pieces is None else self.pieces.placed()
        while self.sums:
            total = self.sums.pop() + total
        return total


cdef Total added(object earlier, object part):
    cdef Total total
    if type(earlier) is Total:
        total = earlier
    else:
        total = Total()
        total.add(earlier)
    total.add(part)
    return total


cdef class KernelStep:
    """`GradRule.gradients` for a step that is one call of `op`, where nothing is traced.

    The op takes the arguments, the `saved` results or None, and the cotangents. `places` has a
    wanted argument's position among its results. Anything else goes to the rule's Python code.
    """

    cdef Dispatcher op
    cdef tuple saved
    cdef Py_ssize_t last_saved
    cdef dict places
    cdef object general, fit

    def __init__(self, Dispatcher op, saved, dict places, general, fit):
        self.op, self.saved, self.places = op, tuple(saved), places
        self.general, self.fit = general, fit
        self.last_saved = max([at for at in saved if at is not None], default=-1)

    def __call__(self, call, values, results, cotangents, wanted):
        if suspensions or len(results) <= self.last_saved:
            return self.general(call, values, results, cotangents, wanted)
        saved = [None if at is None else results[at] for at in self.saved]
        cdef tuple operands = (*values, *saved, *cotangents, None)
        if innermost_owner(operands, None) is not None:
            return self.general(call, values, results, cotangents, wanted)
        found = self.op.run(operands)
        cdef dict gradients = {}
        cdef bint fits = True
        for index, place in self.places.items():
            gradients[index] = gradient = found if self.op.has_one_return else found[place]
            fits &= are_alike(gradient, values[index])
        return gradients if fits else self.fit(call, values, gradients, wanted)


def play_backward(list tape, inputs, outputs, seeds, bint keeps_rows=False):
    """The cotangent for each link among `inputs`, or None where it is zero.

    A link names a tracked value, and is None for a constant. A sequence of tensors has a tuple of
    them. The steps of the tape are described in `tape/trace.py`. A step gets only arrays, and so does
    the caller, unless it `keeps_rows`.
    """
    cdef dict totals = {}
    accumulate(totals, outputs, seeds)
    for gradients, call, values, results, wanted, sources, links in reversed(tape):
        if any_total(totals, links):
            found = gradients(call, values, results, take(totals, links, False), wanted)
            accumulate(totals, sources, found.values())
    return take(totals, inputs, keeps_rows)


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
            totals[link] = part if total is None else added(total, part)


cdef bint any_total(dict totals, links) except -1:
    for link in links:
        if any_total(totals, link) if type(link) is tuple else link in totals:
            return True
    return False


cdef list take(dict totals, links, bint keeps_rows):
    cdef list found = []
    for link in links:
        total = tuple(take(totals, link, False)) if type(link) is tuple else totals.pop(link, None)
        if type(total) is Total:
            total = (<Total>total).whole()
        if not keeps_rows and isinstance(total, RowsBase):
            total = np.asarray(total)
        found.append((<Pieces>total).placed() if type(total) is Pieces else total)
    return found


cpdef bint are_alike(a, b):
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
    """A writable form of a read-only array: a view if it covers writable memory, else a copy.

    A written rule sees its cotangent as read-only, and so is a reshape or transpose of it.
    """
    owner = (<object>array).base
    is_whole = type(owner) is ndarray_type and owner.nbytes == array.nbytes
    if not is_whole or not cnp.PyArray_ISWRITEABLE(owner) or 0 in (<object>array).strides:
        return array.copy()
    view = array.view()
    view.setflags(write=True)
    return view


cpdef list unshared(values, in_use, copy_traced):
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
        elif isinstance(value, RowsBase):
            value = value._joined([value])  # in new arrays
        fresh.append(value)
    return fresh


def broadcast_view(cnp.ndarray array, tuple shape):
    """Like np.broadcast_to, but several times as fast."""
    cdef cnp.npy_intp[OG_MAX_LOOP] dims, strides
    cdef int dim, own, ndim = len(shape)
    if not array.ndim <= ndim <= OG_MAX_LOOP:
        return np.broadcast_to(array, shape)  # raises NumPy's own error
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
