/* Cython memoryviews over the engine's memory, made without the GIL. */
#ifndef OPGEN_VIEWS_H
#define OPGEN_VIEWS_H

/* Declares a contiguous view, and takes its shape from `sizes`. Cython only reads the owner's
 * item size and counts its users; the count starts at 1, so it never tries to free it. */
#define OG_VIEW(name, T, ndim, sizes)                                                   \
    struct __pyx_memoryview_obj name##_owner = {.acquisition_count = 1};                \
    name##_owner.view.itemsize = sizeof(T);                                             \
    __Pyx_memviewslice name = {.memview = &name##_owner};                               \
    for (Py_ssize_t dim = (ndim) - 1, stride = sizeof(T); dim >= 0; dim--) {            \
        name.shape[dim] = sizes[dim].whole;                                             \
        name.strides[dim] = stride;                                                     \
        name.suboffsets[dim] = -1;                                                      \
        stride *= name.shape[dim];                                                      \
    }                                                                                   \
    sizes += (ndim)

#endif
