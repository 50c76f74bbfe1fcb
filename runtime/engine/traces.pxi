# Finds the trace that handles a call.

cdef class TracedBase:
    """Marks the values that stand in for arrays under a transform."""


cdef object current_branch = None


def follow_branches(variable):
    """Registers the context variable whose trace takes the calls of all older traces."""
    global current_branch
    current_branch = variable.get


cpdef innermost_owner(values, found):
    """The deepest of `found`, which may be None, and the traces that own tensors among `values`."""
    for value in values:
        if is_sequence(value):
            for item in value:
                found = deeper(item, found)
        else:
            found = deeper(value, found)
    return found


cdef object deeper(object value, object found):
    if not isinstance(value, TracedBase):
        return found
    owner, memory = value.owner, value.memory
    if not owner.active or (memory is not None and memory.overwritten):
        raise value.why_unusable()
    return owner if found is None or owner.level > found.level else found


cdef class TracedPlan:
    """Hands a call to the innermost trace, which may be another each time.

    `attributes` has the canonical arguments, with None at the positions of the `tensors`.
    """

    cdef object call, op, ambient
    cdef list attributes
    cdef tuple tensors
    cdef object recorder  # False until a trace that records has been asked for one

    def __init__(self, call, list attributes, tuple tensors, ambient):
        self.call, self.op, self.ambient = call, call.op, ambient
        self.attributes, self.tensors, self.recorder = attributes, tensors, False

    def __call__(self, tuple given):
        cdef list args = list(self.attributes), tensors = []
        for index in self.tensors:
            value = given[index]
            args[index] = tuple(value) if type(value) is list else value
            tensors.append(value)
        outer = self.ambient.get()
        trace = innermost_owner(tensors, outer)
        branch = current_branch()
        if branch is not None and branch.level > trace.level:
            trace = branch
        trace.calls[self.op] += 1
        if trace.records and outer is None and not suspensions:
            with cython.critical_section(self):
                recorder = self.recorder
            if recorder is False:
                recorder = trace.recorder(self.call, args)
                with cython.critical_section(self):
                    self.recorder = recorder
            if recorder is not None:
                if (results := (<Recorder?>recorder).run(trace, args)) is not None:
                    return packed(results)
        return packed(trace.process(self.call, args))


cpdef object packed(results):
    """What a call returns, given a value for each return."""
    return results[0] if len(results) == 1 else tuple(results) or None
