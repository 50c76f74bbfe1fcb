# Finds the plan for a call from its shapes, dtypes and attributes, without running Python.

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
    """
    bint is_numpy_scalar(object)

cdef enum:
    KEY_WORDS = 192
    MAX_PLANS = 256

cdef struct Key:
    int size
    int64_t words[KEY_WORDS]

cdef int suspensions = 0
cdef type ndarray_type = np.ndarray
cdef tuple named_types = (type, np.dtype, np.ufunc, str)


def suspend_plans(int change):
    """While the count is above zero, every call goes through `Dispatcher.dispatch`."""
    global suspensions
    suspensions += change


cdef inline bint put(Key *key, int64_t word) noexcept:
    if key.size == KEY_WORDS:
        return False
    key.words[key.size] = word
    key.size += 1
    return True


cdef inline bint put_type(Key *key, object value) noexcept:
    return put(key, <Py_ssize_t>Py_TYPE(value))


cdef bint put_tensor(Key *key, object value) except -1:
    """False for anything that needs the full dispatch."""
    cdef cnp.ndarray array
    cdef int dim
    if type(value) is ndarray_type:
        array = <cnp.ndarray>value
        put(key, cnp.PyArray_TYPE(array) << 8 | array.ndim << 1 | cnp.PyArray_ISBYTESWAPPED(array))
        for dim in range(array.ndim):
            put(key, array.shape[dim])
        return put(key, -1)
    if type(value) is float or is_numpy_scalar(value):
        return put_type(key, value)
    return (value is None or type(value) is int or type(value) is bool) and put_value(key, value)


cdef bint put_tensors(Key *key, object values) except -1:
    if type(values) is not tuple and type(values) is not list:
        return put_tensor(key, values)
    if not (put_type(key, values) and put(key, len(values))):
        return False
    for value in values:
        if not put_tensor(key, value):
            return False
    return True


cdef bint put_value(Key *key, object value) except -1:
    cdef double real
    cdef int64_t word
    cdef int overflow = 0
    if not put_type(key, value):
        return False
    if type(value) is float:
        real = value
        memcpy(&word, &real, sizeof(word))
        return put(key, word)
    if type(value) is int or type(value) is bool:
        word = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow and put(key, word)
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
    """Calls take an op's arguments and then `out`.

    `kinds` has a letter for each: t for a tensor, s for a sequence of them, a for an attribute.
    """

    cdef bytes kinds
    cdef dict plans
    cdef tuple last  # an entry of `plans`: its key, its plan, and what it keeps alive

    def __init__(self, str kinds):
        self.kinds = kinds.encode()
        self.plans = {}
        self.last = b"", None, None

    def __call__(self, *args):
        cdef Key key
        cdef bint known = suspensions == 0 and len(args) == len(self.kinds)
        cdef const char *kinds = PyBytes_AS_STRING(self.kinds)
        cdef Py_ssize_t index = 0, size
        key.size = 0
        while known and index < len(args):
            if kinds[index] == b"t":
                known = put_tensor(&key, args[index])
            elif kinds[index] == b"s":
                known = put_tensors(&key, args[index])
            else:
                known = put_value(&key, args[index])
            index += 1
        if not known:
            return self.dispatch(args, None)
        size = key.size * sizeof(int64_t)
        # Replacing `last` can run finalizers, and so other calls; only this copy is read.
        cdef tuple entry = self.last
        if size != len(<bytes>entry[0]) or memcmp(key.words, PyBytes_AS_STRING(entry[0]), size):
            packed = PyBytes_FromStringAndSize(<char *>key.words, size)
            entry = self.plans.get(packed)
            if entry is None:
                return self.dispatch(args, packed)
            self.last = entry
        plan = entry[1]
        return (<Launch>plan).run(args) if type(plan) is Launch else plan(args)

    def remember(self, bytes key, plan, tuple args):
        if len(self.plans) >= MAX_PLANS:
            self.plans.clear()
        attributes = [arg for arg, kind in zip(args, self.kinds) if kind == ord("a")]
        self.plans[key] = key, plan, attributes
