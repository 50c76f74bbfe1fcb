# Runs a function under reverse mode, and makes its pullback. In Python that would take as long as
# the kernels of 64K elements. Plain arrays of floats need nothing else; for any other value,
# `general` has the runtime's own functions (see _transforms/reverse.py).

cdef enum:
    WORTH_A_SEARCH = 1 << 16  # bytes; a smaller result is copied sooner than the tape is searched


cdef list tracked(trace, primals):
    kind, links = trace.traced_type, trace.links
    return [
        kind(trace, each, next(links)) if is_plain_float(each) else trace.tracked(each)
        for each in primals
    ]


cdef tuple unwrapped(trace, values):
    """The values as the trace's caller sees them, and their links."""
    cdef list plain = [], links = []
    kind = trace.traced_type
    for value in values:
        is_own = isinstance(value, kind) and value.owner is trace
        plain.append(value.value if is_own else value)
        links.append(value.link if is_own else None)
    return plain, links


cpdef tuple recorded(trace, f, primals, given):
    """Runs `f`, from a list to a list. Gives its outputs, and the links of its inputs and outputs.

    `given` has the caller's arrays, which `primals` stand for, and then any others.
    """
    with trace:
        inputs = tracked(trace, primals)
        trace.arguments = inputs, given
        outputs = f(*inputs)
        innermost_owner(outputs, None)  # raises if a result is out of date
    outputs, links = unwrapped(trace, outputs)
    return outputs, unwrapped(trace, inputs)[1], links


cpdef tuple split_aux(result, has_aux, str name):
    if not has_aux:
        return result, None
    if not is_sequence(result) or len(result) != 2:
        raise TypeError(f"{name}: with has_aux, the function must return a pair (result, aux)")
    return result[0], result[1]


cdef list out_of_reach(general, list tape, list outputs, list links):
    """The outputs, for a caller who may write to them: copies, where the tape could read them."""
    cdef set unread = set()
    for output in outputs:
        if type(output) is ndarray_type and cnp.PyArray_NBYTES(output) >= WORTH_A_SEARCH:
            unread = unread_results(tape)
            break
    return [
        output
        if link in unread and link is not None and type(output) is ndarray_type and links.count(link) == 1
        else snapshot(general, output)
        for output, link in zip(outputs, links)
    ]


cdef set unread_results(list tape):
    """The links of the new arrays that no step of the tape reads."""
    cdef set unread = set()
    for _, call, _, _, _, sources, links in tape:
        unread.difference_update(leaves([*sources]))
        if call.op.kernel.is_native:  # its results are new arrays
            read = call.op.grad.results_read_in(call)
            unread.update([link for at, link in enumerate(links) if at not in read])
    return unread


cdef list as_tensors(general, list values, str name, str role):
    return [
        each if is_plain_float(each) else general.as_tensor(each, f"{name}: {role}")
        for each in values
    ]


def pulled_back(general, f, primals, has_aux, caller=None):
    """The result, the pullback and the auxiliary result.

    For `grad`, `f` stands for a `caller`'s function and then its other arguments. Its pullback is
    played before the caller can write to anything.
    """
    cdef str name = "grad" if caller else "vjp"
    cdef list given = leaves(primals), tensors = as_tensors(general, given, name, "the arguments")
    cdef Loans loans = Loans.__new__(Loans, general, tensors, caller or [f])
    cdef list values = [loans.taken(each) for each in tensors], outputs, tape, models
    returned = None

    def flat(*inputs):
        nonlocal returned
        arguments = [
            each if is_plain_float(own) and cnp.PyArray_NDIM(own) else general.as_argument(each, own)
            for each, own in zip(inputs, given)
        ]
        returned = split_aux(f(*filled(primals, arguments)), has_aux, name)
        return leaves(returned)

    trace = general.trace_type(loans, loans if loans.arrays and not caller else None)
    outputs, sources, links = recorded(trace, flat, values, [*given, *caller[1:]] if caller else given)
    tape = trace.tape
    outputs = [loans.returned(loans.settled(each) if loans.deferred else each) for each in outputs]
    result, aux = filled(returned, outputs if caller else out_of_reach(general, tape, outputs, links))
    # Copy the nesting too, since the caller may change the lists and dicts that hold the arrays.
    primals_form, result_form = filled((primals, result), itertools.repeat(...))
    # Take shapes from the originals, since the caller may reshape its copies in place.
    models = as_tensors(general, outputs[: len(leaves(result))], name, "the function's result")
    models = [each.view() if type(each) is ndarray_type else each for each in models]
    in_use, tables = [*values, *loans.deferred.values(), *outputs], loans.tables
    # The pullback shares this scope, and must not keep the caller's objects alive.
    f = primals = given = returned = None

    def pullback(cotangent):
        cdef str what = f"{name}: the cotangent"
        cdef list seeds = matched(result_form, cotangent, what), gradients
        for index, model in enumerate(models):
            if not is_plain_float(model) and not general.is_inexact(model.dtype):
                seeds[index] = None
            elif not are_alike(seeds[index], model):
                seeds[index] = general.like(seeds[index], model, what)
        gradients = general.backward(tape, sources, links, seeds, True)
        for index, value in enumerate(values):
            if gradients[index] is None:
                gradients[index] = general.no_gradient(value, id(value) in tables)
        return filled(primals_form, unshared(gradients, seeds + in_use, general.copy_traced))

    return result, pullback, aux
