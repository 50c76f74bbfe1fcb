# The functions of special.c, as ufuncs.

from types import SimpleNamespace

cnp.import_umath()

cdef extern from "special.h":
    ctypedef struct og_special_function:
        char *name
        int arity
        void *loops[2]
    og_special_function og_special_functions[]

# By the number of operands: their types and the result's, for each loop.
cdef char signatures[3][6]
cdef void *no_data[2]


cdef dict special_ufuncs():
    cdef og_special_function *each = og_special_functions
    cdef int at
    found = {}
    while each.name:
        for at in range(2 * each.arity + 2):
            signatures[each.arity][at] = cnp.NPY_FLOAT if at <= each.arity else cnp.NPY_DOUBLE
        found[each.name.decode()] = cnp.PyUFunc_FromFuncAndData(
            <cnp.PyUFuncGenericFunction *>each.loops, no_data, signatures[each.arity],
            2, each.arity, 1, -1, each.name, NULL, 0,
        )
        each += 1
    return found


special = SimpleNamespace(**special_ufuncs())
