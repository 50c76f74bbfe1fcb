# Finds the plan for a call from its shapes, dtypes and attributes, without running Python.

from cpython.object cimport PyObject_TypeCheck

cdef extern from "Python.h":
    void *Py_TYPE(object)
    long long PyLong_AsLongLongAndOverflow(object, int *) except? -1

cdef extern from *:
    """
    /* Not a class defined in Python, whose address another could take once it is freed. */
    static int is_numpy_scalar(PyObject *value) {
        return (PyArray_IsScalar(value, Number) || PyArray_IsScalar(value, Bool)) &&
               !PyType_HasFeature(Py_TYPE(value), Py_TPFLAGS_HEAPTYPE);
    }
    static _Atomic int og_suspensions;
    #define og_suspend(change) (og_suspensions += (change))
    """
    bint is_numpy_scalar(object)
    const int suspensions "og_suspensions"
    void og_suspend(int)

cdef enum:
    KEY_WORDS = 192
    MAX_PLANS = 256
    END_OF_SHAPE = -1
    TRACED = -2

cdef struct Key:
    int size, stem_size
    int64_t words[KEY_WORDS]

cdef tuple named_types = (type, np.dtype, np.ufunc, str)


class PlainView(np.ndarray):
    """Base of the ndarray subclasses that an op may treat as plain arrays."""


cdef type plain_view_type = PlainView


def suspend_plans(int change):
    """While the count is above zero, every call goes through `Dispatcher.dispatch`."""
    og_suspend(change)


cdef inline bint put(Key *key, int64_t word) noexcept:
    if key.size == KEY_WORDS:
        return False
    key.words[key.size] = word
    key.size += 1
    return True


cdef inline bint put_type(Key *key, object value) noexcept:
    return put(key, <Py_ssize_t>Py_TYPE(value))


cdef bint put_traced(Key *key, object value) except -1:
    """Adds a traced value to the key, but not its trace, which the plan finds in every call."""
    cdef int64_t word
    cdef int overflow
    sizes = value.sizes
    if type(sizes) is not tuple:
        return False
    put(key, TRACED)
    put(key, (<cnp.dtype?>value.dtype).type_num)
    for size in <tuple>sizes:
        if type(size) is not int:
            return False
        word = PyLong_AsLongLongAndOverflow(size, &overflow)
        if word < 0:  # also if it overflowed
            return False
        put(key, word)
    return put(key, END_OF_SHAPE) and put_value(key, value.stand_in)


cdef bint put_tensor(Key *key, object value) except -1:
    """Adds a tensor to the key. False for anything that needs the full dispatch."""
    cdef cnp.ndarray array
    cdef int dim
    if type(value) is ndarray_type or PyObject_TypeCheck(value, <PyTypeObject *>plain_view_type):
        array = <cnp.ndarray>value
        put(key, cnp.PyArray_TYPE(array) << 8 | array.ndim << 1 | cnp.PyArray_ISBYTESWAPPED(array))
        for dim in range(array.ndim):
            put(key, array.shape[dim])
        return put(key, END_OF_SHAPE)
    if value is None:
        return put_type(key, value)
    if isinstance(value, TracedBase):
        return put_traced(key, value)
    if type(value) is float or is_numpy_scalar(value):
        return put_type(key, value)
    return (type(value) is int or type(value) is bool) and put_value(key, value)


cdef bint put_tensors(Key *key, object values) except -1:
    if type(values) is not tuple and type(values) is not list:
        return put_tensor(key, values)
    if not (put_type(key, values) and put(key, len(values))):
        return False
    for value in values:
        if not put_tensor(key, value):
            return False
    return True


cdef inline bint is_number(object value) noexcept:
    return type(value) is float or type(value) is int


cdef inline bint put_number(Key *key, object value) except -1:
    cdef double real
    cdef int64_t word
    cdef int overflow = 0
    if type(value) is float:
        real = value
        memcpy(&word, &real, sizeof(word))
    else:
        word = PyLong_AsLongLongAndOverflow(value, &overflow)
    return not overflow and put(key, word)


cdef bint put_value(Key *key, object value) except -1:
    if not put_type(key, value):
        return False
    if is_number(value) or type(value) is bool:
        return put_number(key, value)
    if type(value) is slice:
        return put_value(key, (value.start, value.stop, value.step))
    if type(value) is tuple:
        if not put(key, len(<tuple>value)):
            return False
        for item in <tuple>value:
            if not put_value(key, item):
                return False
        return True
    # These never change, and the plan keeps them alive, so the address identifies them.
    if value is None or value is Ellipsis or isinstance(value, named_types):
        return put(key, <Py_ssize_t><void *>value)
    return False


cdef class Dispatcher:
    """Calls an op through a cache of plans. Calls take the op's arguments and then `out`.

    `kinds` has a letter for each: t for a tensor, s for a sequence of them, a for an attribute,
    and n for an attribute that is a free number. Free numbers come last in a key, so calls that
    differ only in them have the same stem, and the plan for one can be made from another's.
    """

    cdef bytes kinds
    cdef bint has_one_return
    # Dicts, by key and by stem. They are not declared as dicts, since `get` would then borrow an
    # entry that another thread can free where there is no GIL.
    cdef object plans, replanners
    cdef tuple last  # the entry of `plans` used last: its key, its plan, and what it keeps alive

    def __init__(self, str kinds, int return_count):
        self.kinds, self.has_one_return = kinds.encode(), return_count == 1
        self.plans, self.replanners = {}, {}
        self.last = b"", None, None

    def __call__(self, *args):
        return self.run(args)

    def bind(self, *args):
        """Calls the op without `out`, and gives a value for each return."""
        result = self.run(args + (None,))
        return (result,) if self.has_one_return else result or ()

    def key_of(self, args):
        """The key of a call without `out`, or None. It holds only while the attributes live."""
        cdef Key key
        if self.fill(&key, (*args, None)):
            return PyBytes_FromStringAndSize(<char *>key.words, key.size * sizeof(int64_t))

    cdef inline object run(self, tuple args, dict copies=None):
        """`copies` is as in `Launch.run`."""
        cdef Key key
        if suspensions or not self.fill(&key, args):
            return self.dispatch(args, None)
        cdef Py_ssize_t size = key.size * sizeof(int64_t)
        # Read only a copy of `last`: replacing it can run finalizers, and so other calls.
        cdef tuple entry
        with cython.critical_section(self):
            entry = self.last
        if size != len(<bytes>entry[0]) or memcmp(key.words, PyBytes_AS_STRING(entry[0]), size):
            whole = PyBytes_FromStringAndSize(<char *>key.words, size)
            entry = self.plans.get(whole)
            if entry is None:
                stem = whole[: key.stem_size * sizeof(int64_t)]
                relative = self.replanners.get(stem)
                if relative is None:
                    return self.dispatch(args, (whole, stem))
                entry = keep(self.plans, whole, relative[1](args), relative[2])
            with cython.critical_section(self):
                earlier, self.last = self.last, entry
            del earlier
        plan = entry[1]
        return (<Launch>plan).run(args, copies) if type(plan) is Launch else plan(args)

    cdef bint fill(self, Key *key, tuple args) except -1:
        """Builds the key of a call. False if the call can have none."""
        cdef const char *kinds = PyBytes_AS_STRING(self.kinds)
        cdef Py_ssize_t index
        cdef bint known
        if len(args) != len(self.kinds):
            return False
        key.size = 0
        for index in range(len(args)):
            if kinds[index] == b"t":
                known = put_tensor(key, args[index])
            elif kinds[index] == b"s":
                known = put_tensors(key, args[index])
            elif kinds[index] == b"n" and is_number(args[index]):
                known = put_type(key, args[index])
            else:
                known = put_value(key, args[index])
            if not known:
                return False
        key.stem_size = key.size
        for index in range(len(args)):
            if kinds[index] == b"n" and is_number(args[index]) and not put_number(key, args[index]):
                return False
        return True

    def remember(self, tuple key, plan, replanner, tuple args):
        """Caches a plan. `replanner` makes the plan of any other call with the same stem."""
        whole, stem = key
        attributes = [arg for arg, kind in zip(args, self.kinds) if kind in b"an"]
        keep(self.plans, whole, plan, attributes)
        if stem != whole:
            keep(self.replanners, stem, replanner, attributes)


cdef tuple keep(dict table, bytes key, object value, list attributes):
    cdef tuple entry = (key, value, attributes)
    if len(table) >= MAX_PLANS:
        table.clear()
    table[key] = entry
    return entry
