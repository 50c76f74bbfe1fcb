# Takes in another library's tensors and hands it results, where Python would take too long.

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t

cdef enum:
    DLPACK_CPU = 1

# DLPack's DLTensor, with which a "dltensor" capsule starts.
cdef struct Exported:
    char *data
    int32_t device_type, device_id, ndim
    uint8_t type_code, bits
    uint16_t lanes
    int64_t *shape
    int64_t *strides  # in elements; NULL for C order
    uint64_t byte_offset


def borrowed(capsule, cnp.dtype dtype not None):
    """A read-only view of a DLPack capsule's elements. The capsule keeps their memory alive.

    Unlike `np.from_dlpack`, it takes bfloat16.
    """
    cdef Exported *tensor = <Exported *>PyCapsule_GetPointer(capsule, "dltensor")
    cdef cnp.npy_intp[OG_MAX_LOOP] dims, strides
    cdef int dim
    if tensor.device_type != DLPACK_CPU or tensor.bits * tensor.lanes != 8 * dtype.itemsize:
        raise ValueError(f"the tensor does not hold {dtype} on the CPU")
    if tensor.ndim > OG_MAX_LOOP:
        raise ValueError(f"an array has at most {OG_MAX_LOOP} dimensions, not {tensor.ndim}")
    for dim in range(tensor.ndim):
        dims[dim] = tensor.shape[dim]
        strides[dim] = tensor.strides[dim] * dtype.itemsize if tensor.strides else 0
    if not tensor.data and cnp.PyArray_MultiplyList(dims, tensor.ndim):
        raise ValueError("the tensor has elements, but no memory")
    # For NULL, NumPy would allocate.
    cdef char *data = tensor.data + tensor.byte_offset if tensor.data else <char *>tensor
    Py_INCREF(dtype)  # the new array takes this reference
    view = PyArray_NewFromDescr(
        <PyTypeObject *>ndarray_type, dtype, tensor.ndim, dims,
        &strides[0] if tensor.strides else NULL, data, 0, NULL,
    )
    cnp.set_array_base(view, capsule)
    return view


cdef extern from *:
    """
    #define references_to_item(list, index) Py_REFCNT(PyList_GET_ITEM(list, index))
    """
    Py_ssize_t references_to_item(list, Py_ssize_t)


def is_ordinary_result(list arrays not None, Py_ssize_t index):
    """Whether `arrays[index]` can go to another library as it is.

    True only for an array that the list alone holds, which owns its memory, has elements of one of
    NumPy's common dtypes, and has the very strides of C order.
    """
    if not 0 <= index < len(arrays) or references_to_item(arrays, index) != 1:
        return False
    if type(arrays[index]) is not ndarray_type:
        return False
    cdef cnp.ndarray array = arrays[index]
    cdef int dim, number = cnp.PyArray_TYPE(array)
    cdef cnp.npy_intp stride = cnp.PyArray_ITEMSIZE(array)
    if not (cnp.PyArray_ISCARRAY(array) and cnp.PyArray_CHKFLAGS(array, cnp.NPY_ARRAY_OWNDATA)):
        return False
    for dim in reversed(range(array.ndim)):
        if array.strides[dim] != stride:
            return False
        stride *= array.shape[dim]
    return stride > 0 and number in (
        cnp.NPY_FLOAT, cnp.NPY_DOUBLE, cnp.NPY_INT, cnp.NPY_LONG, cnp.NPY_BOOL
    )
