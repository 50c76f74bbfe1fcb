# Searches what a function can get at, other than through its traced arguments: its closure, the
# globals that it names, its defaults, and the items of those. In Python the search would take as
# long as the copy that it saves.

import dis
import functools
import itertools
import types

cdef enum:
    MOST_VISITED = 200  # objects; a longer search would cost as much as the copy that it may save

cdef tuple atoms = (int, float, complex, str, bytes, range, np.dtype, np.number, np.bool_, np.ufunc)
cdef tuple code_types = (type, types.BuiltinFunctionType, type(np.sum))
cdef type function_type = types.FunctionType, module_type = types.ModuleType
cdef type partial_type = functools.partial
cdef frozenset libraries = frozenset({"numpy", "opgen", "math"})  # they keep no array of a caller
# Names by which code gets at values that it does not name.
cdef frozenset open_ended = frozenset({
    "__builtins__", "__closure__", "__dict__", "__globals__", "__import__", "breakpoint", "eval",
    "exec", "getattr", "globals", "vars",
})
cdef object UNKNOWN = object()


cpdef bint may_reach(roots, list arrays) except -1:
    """What cannot be searched in full, such as an instance, counts as a way to every array."""
    for item in reached(roots):
        if item is UNKNOWN:
            return True
        if is_plain_array(item):
            while isinstance(item.base, ndarray_type):  # a view leads to all of its base
                item = item.base
            for array in arrays:
                if bounds_meet(item, array):
                    return True
    return False


cdef list ops_in_sight(roots):
    """The ops that a short search finds. The function may call others."""
    return [item for item in reached(roots) if isinstance(item, Dispatcher)]


cdef list reached(roots):
    """The objects, nearest first, with UNKNOWN wherever there may be more."""
    cdef list pending = list(roots), found = []
    cdef set seen = set()
    for item in pending:  # which grows, and keeps each alive, so that no other gets its address
        if item is None or is_atom(item) or <size_t><void *>item in seen:
            continue
        if len(seen) > MOST_VISITED:
            found.append(UNKNOWN)
            break
        seen.add(<size_t><void *>item)
        found.append(item)
        if isinstance(item, Dispatcher) or is_plain_array(item) or add_referents(item, pending):
            continue
        if hasattr(type(item), "_call_through"):  # an op of a function, which holds only copies
            continue
        found.append(UNKNOWN)
        pending.extend(members(item))
    return found


cdef bint is_atom(item) except -1:
    for kind in atoms:
        if PyObject_TypeCheck(item, <PyTypeObject *>kind):
            return True
    return False


cdef bint is_plain_array(item) except -1:
    return type(item) is ndarray_type and (cnp.PyArray_ISNUMBER(item) or not item.dtype.hasobject)


cdef bint is_library(module) except -1:
    return isinstance(module, str) and module.partition(".")[0] in libraries


cdef object members(item):
    """Some of what a method, a class or an instance leads to."""
    kind = type(item)
    if kind is types.MethodType:
        return item.__func__, item.__self__
    if issubclass(kind, module_type):
        return ()
    try:
        own = object.__getattribute__(item, "__dict__").values()
    except AttributeError:
        return ()
    bases = item.__bases__ if issubclass(kind, type) else [kind]
    return *itertools.islice(own, MOST_VISITED), *bases


cdef bint add_referents(item, list pending) except -1:
    """Adds what code can get from an object. False if that is not known."""
    if type(item) is tuple or type(item) is list or type(item) is dict:
        items = [*item, *item.values()] if type(item) is dict else item
        if len(items) > MOST_VISITED:
            return False
        pending.extend(items)
    elif type(item) is function_type:
        add_of_function(item, pending)
    elif isinstance(item, partial_type):
        pending.extend((item.func, item.args, item.keywords))
    elif isinstance(item, module_type):
        return is_library(item.__name__)
    else:
        return isinstance(item, code_types) and is_library(getattr(item, "__module__", None))
    return True


cdef int add_of_function(function, list pending) except -1:
    cdef list values, modules = []
    cdef dict scope = function.__globals__
    try:
        values = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:  # a variable that has no value yet
        values = [UNKNOWN]
    pending.extend((function.__defaults__, function.__kwdefaults__))
    if is_library(scope.get("__name__")):
        pending.extend(values)
        return 0
    if (names := names_in(function.__code__)) is None:
        pending.append(UNKNOWN)
        return 0
    add_named(scope, names, values)
    for value in values:  # of a module, it gets only the attributes that it names
        if not isinstance(value, module_type) or is_library(value.__name__):
            pending.append(value)
        elif value not in modules:
            modules.append(value)
            add_named(value.__dict__, names, values)
            if "__getattr__" in value.__dict__:
                values.append(UNKNOWN)
    pending.extend([value for name, value in function.__dict__.items() if name != "__wrapped__"])


cdef int add_named(dict scope, frozenset names, list values) except -1:
    for name in names:
        if name in scope:
            values.append(scope[name])


@functools.lru_cache(maxsize=256)
def names_in(code):
    """The globals and attributes that code names. None if it can get others, as by an import."""
    inner = [names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    imports = dis.opmap["IMPORT_NAME"] in code.co_code[::2]
    if None in inner or imports or open_ended.intersection(code.co_names):
        return None
    return frozenset(code.co_names).union(*inner)
