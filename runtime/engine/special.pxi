# Formula functions that NumPy lacks, as ufuncs over libm. They have SciPy's names.

from libc cimport math

cnp.import_umath()

cdef extern from "numpy/ufuncobject.h":
    cnp.PyUFuncGenericFunction through_double "PyUFunc_f_f_As_d_d"
    cnp.PyUFuncGenericFunction on_double "PyUFunc_d_d"

cdef cnp.PyUFuncGenericFunction loops[2]
cdef char signatures[4]
cdef void *functions[3][2]
loops[0], loops[1] = through_double, on_double
signatures[0] = signatures[1] = cnp.NPY_FLOAT
signatures[2] = signatures[3] = cnp.NPY_DOUBLE


cdef double logistic(double x) noexcept nogil:
    cdef double small = math.exp(-math.fabs(x))
    return (1 if x >= 0 else small) / (1 + small)


cdef make_ufunc(int index, void *function, char *name):
    functions[index][0] = functions[index][1] = function
    return cnp.PyUFunc_FromFuncAndData(
        loops, functions[index], signatures, 2, 1, 1, -1, name, NULL, 0
    )


erf = make_ufunc(0, <void *>math.erf, "erf")
erfc = make_ufunc(1, <void *>math.erfc, "erfc")
expit = make_ufunc(2, <void *>logistic, "expit")
