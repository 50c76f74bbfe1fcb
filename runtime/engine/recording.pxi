# Records a call on the tape of reverse mode. In Python that would take longer than a small kernel.


cdef bint are_floats(list values) except -1:
    for value in values:
        if type(value) is ndarray_type:
            if not cnp.PyArray_ISFLOAT(<cnp.ndarray>value):
                return False
        elif not isinstance(value, cnp.floating):
            return False
    return True


@cython.final
cdef class Recorder:
    """`ReverseTrace.process` for calls of one plan whose tensors are plain arrays underneath.

    `recorders.py` works out its fields. The arguments at `wanted` are traced, and `constants`
    has the dtype of each other tensor. The tape keeps only the shapes of those that are `unread`.
    If `op` gives slopes after its returns, the tape keeps those, and `hollow` for the arguments.
    `turns` has the transposition that brings an argument's core dimension last, and `turns_back`
    that which puts a result's in its place.
    """

    cdef Dispatcher op
    cdef object call, step, traced_type, hollow
    cdef list wanted, read
    cdef dict constants, turns, turns_back
    cdef frozenset unread
    cdef Py_ssize_t count
    cdef bint gives_floats  # whether that is known before the call

    def __init__(self, call, op, step, traced_type, wanted, constants, unread, hollow, turns):
        self.call, self.op, self.step, self.traced_type = call, op, step, traced_type
        self.wanted, self.constants, self.unread = list(wanted), constants, frozenset(unread)
        self.read = [at for at in self.wanted if at not in self.unread]
        self.hollow, self.count = hollow, len(call.info.returns)
        self.turns, self.turns_back = turns
        self.gives_floats = hollow is not None or call.axis != -1

    cdef list run(self, trace, list args):
        """The traced results. None, with nothing done, if an argument needs the general way."""
        cdef list values = list(self.call.operands), links = []
        deferred = trace.deferred
        for index in self.wanted:
            traced = args[index]
            if type(traced) is not self.traced_type or traced.owner is not trace:
                return None
            if deferred and id(traced.value) in deferred:
                trace.settle(traced)
            values[index] = value = traced.value
            links.append(link := traced.link)
            if link is None or isinstance(value, TracedBase):
                return None
        for index, dtype in self.constants.items():
            values[index] = np.asarray(args[index], dtype)
        for index, order in self.turns.items():
            values[index] = values[index].transpose(order)
        cdef Loans lasting = trace.lasting if self.hollow is None else None
        found = self.op.run((*values, None)) if lasting is None else self.copying(lasting, values)
        cdef list results = [found] if self.op.has_one_return else list(found)
        if not self.gives_floats and not are_floats(results):
            return list(trace.attached(self.call, values, results, dict(zip(self.wanted, links))))
        cdef list wrapped = results[: self.count], result_links = []
        for index, order in self.turns_back.items():
            wrapped[index] = wrapped[index].transpose(order)
        for index in range(self.count):
            result_links.append(link := next(trace.links))
            wrapped[index] = self.traced_type(trace, wrapped[index], link)
        if self.hollow is None:
            self.keep(trace, lasting, values, results)
        else:
            values, results[: self.count] = self.hollow, [None] * self.count
        trace.tape.append((self.step, self.call, values, results, self.wanted, links, result_links))
        return wrapped

    cdef object copying(self, Loans lasting, list values):
        """Runs the op, which also copies what the tape will read, while that is in the cache."""
        cdef dict homes = {lasting.lacks_copy(values[at]): at for at in self.read}
        homes.pop(-1, None)
        cdef dict copies = dict.fromkeys(homes.values())
        found = self.op.run((*values, None), copies)
        for home, at in homes.items():
            lasting.copies[home] = copies[at]
        return found

    cdef int keep(self, trace, Loans lasting, list values, list results) except -1:
        """Leaves only what no write can change before the tape is played."""
        for index in self.constants:
            is_read = index not in self.unread
            values[index] = trace.constants.of(values[index]) if is_read else values[index].view()
        if lasting is not None:
            for index in self.read:
                values[index] = lasting.returned(values[index])
            results[:] = [lasting.returned(result) for result in results]
