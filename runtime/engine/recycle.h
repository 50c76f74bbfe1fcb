/* Memory for large results. Fresh pages fault and are zeroed, which costs as much as a light
 * kernel, so a few freed blocks are kept. Any thread may call these functions. */
#ifndef OPGEN_RECYCLE_H
#define OPGEN_RECYCLE_H

#include <stddef.h>

#define OG_LARGE_RESULT ((size_t)1 << 17)

/* They have the signatures of NumPy's PyDataMemAllocator. A block starts at a cache line. */
void *og_allocate(void *context, size_t size);
void *og_allocate_zeros(void *context, size_t count, size_t item_size);
void *og_reallocate(void *context, void *data, size_t size);
void og_release(void *context, void *data, size_t size);

#endif
