# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False, cdivision=True
# cython: freethreading_compatible=True
"""The compiled part of the runtime: call plans, kernel launches, and the transforms' hot loops."""

cimport cython
cimport numpy as cnp
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int64_t
from libc.string cimport memcmp, memcpy, memset

import numpy as np

cnp.import_array()

cdef type ndarray_type = np.ndarray

cdef extern from *:
    object PyArray_NewFromDescr(
        PyTypeObject *, cnp.dtype, int, cnp.npy_intp *, cnp.npy_intp *, void *, int, void *
    )

cdef extern from "engine.h" nogil:
    enum: OG_MAX_LOOP, OG_MAX_CORE, OG_ISA_COUNT, OG_WHOLE_SLICES
    enum: OG_BOOL, OG_INT8, OG_UINT8, OG_FLOAT16, OG_BFLOAT16, OG_FLOAT32, OG_FLOAT64
    enum: OG_COMPLEX64, OG_COMPLEX128
    const char *OG_DONE
    const char *OG_OUT_OF_MEMORY

    ctypedef union og_scalar:
        double real
        int64_t whole
    ctypedef struct og_kernel:
        int flags
    ctypedef struct og_entry:
        const og_kernel *builds[OG_ISA_COUNT]
    ctypedef struct og_operand:
        char *data
        char *copy
        int type, swapped, aligned, declared, summed, added, core_ndim
        ptrdiff_t core_shape[OG_MAX_CORE]
        ptrdiff_t core_stride[OG_MAX_CORE]
        ptrdiff_t stride[OG_MAX_LOOP]
    ctypedef struct og_watch:
        const char *outcome
        void *exception
    ctypedef struct og_call:
        og_watch *watch
        const og_kernel *kernel
        const og_scalar *scalars
        int operand_count, ndim, threads
        og_operand *operands
        const ptrdiff_t *work_sizes
        ptrdiff_t length
        ptrdiff_t shape[OG_MAX_LOOP]

    int og_isa
    int og_best_isa()
    void og_start_watch(og_watch *watch)
    void og_execute(og_call *call)

cdef extern from "summing.h" nogil:
    void og_execute_summing(og_call *call)

ISAS = ("baseline", "avx2", "avx512")[: og_best_isa() + 1]
og_isa = og_best_isa()


def set_isa(name):
    """Chooses the instruction set, so that tests can take each path that the processor has."""
    global og_isa
    og_isa = ISAS.index(name)


include "python.pxi"
include "threads.pxi"
include "dispatch.pxi"
include "overlap.pxi"
include "launch.pxi"
include "loans.pxi"
include "reach.pxi"
include "special.pxi"
include "trees.pxi"
include "recording.pxi"
include "traces.pxi"
include "cotangents.pxi"
include "reversing.pxi"
include "dlpack.pxi"
include "xla.pxi"
