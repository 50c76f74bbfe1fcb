/* An allocator for large results and temporary arrays that keeps a few freed blocks for reuse. */
#include "recycle.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "poison.h"

#define KEPT_BLOCKS 8
#define KEPT_BYTES ((size_t)256 << 20)
#define HUGE_PAGE ((size_t)2 << 20)

/* Freed blocks that are kept for reuse, oldest first. */
static struct { void *data; size_t size; } kept[KEPT_BLOCKS];
static int kept_count;
static size_t kept_bytes;

/* Guards the blocks, since free-threaded Python has no GIL. A fork waits for the lock, or its child
 * could inherit it locked. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }

static void *take(int index) {
    void *data = kept[index].data;
    og_unpoison(data, kept[index].size);
    kept_bytes -= kept[index].size;
    memmove(kept + index, kept + index + 1, (--kept_count - index) * sizeof *kept);
    return data;
}

static void *allocate(size_t size) {
    for (int index = kept_count - 1; index >= 0; index--)
        if (kept[index].size == size) return take(index);
    void *data;
    while (posix_memalign(&data, size < 2 * HUGE_PAGE ? 64 : HUGE_PAGE, size)) {
        if (!kept_count) return NULL;
        free(take(0));
    }
#ifdef MADV_HUGEPAGE
    if (size >= 2 * HUGE_PAGE) madvise(data, size, MADV_HUGEPAGE);
#endif
    return data;
}

void *og_allocate(void *context, size_t size) {
    void *data;
    if (size < OG_LARGE_RESULT) return posix_memalign(&data, 64, size) ? NULL : data;
    lock();
    data = allocate(size);
    unlock();
    return data;
}

/* A small one comes from malloc, which is several times as quick as posix_memalign. The address of
 * that block lies before it. */
void *og_allocate_temporary(void *context, size_t size) {
    if (size >= OG_LARGE_RESULT) return og_allocate(context, size);
    char *block = malloc(size + 64 + sizeof block);
    if (!block) return NULL;
    char *data = (char *)((uintptr_t)(block + sizeof block + 63) & -64);
    memcpy(data - sizeof block, &block, sizeof block);
    og_poison(block, data - block);
    og_poison(data + size, block + 64 + sizeof block - data);
    return data;
}

void og_release_temporary(void *context, void *data, size_t size) {
    if (size >= OG_LARGE_RESULT) return og_release(context, data, size);
    og_unpoison((void **)data - 1, sizeof data);
    free(((void **)data)[-1]);
}

void *og_allocate_zeros(void *context, size_t count, size_t item_size) {
    return calloc(count, item_size);
}

void *og_reallocate(void *context, void *data, size_t size) { return realloc(data, size); }

void og_release(void *context, void *data, size_t size) {
    if (size < OG_LARGE_RESULT || size > KEPT_BYTES) return free(data);
    lock();
    while (kept_count == KEPT_BLOCKS || kept_bytes + size > KEPT_BYTES) free(take(0));
    og_poison(data, size);
    kept[kept_count].data = data;
    kept[kept_count++].size = size;
    kept_bytes += size;
    unlock();
}
