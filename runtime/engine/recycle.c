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
#define LINE ((size_t)64)
#define PAGE 4096
#define HUGE_PAGE ((size_t)2 << 20)

/* Blocks on huge pages start at different offsets, since arrays that all start at a page's edge
 * compete for the same sets of every cache. An odd count of lines parts them in small caches too. */
#define OFFSETS 16
#define OFFSET_STEP (197 * LINE)

/* It lies just before a block's data. */
typedef struct {
    void *start; /* what to free */
    size_t size;
} header;

/* Freed blocks that are kept for reuse, oldest first. */
static struct { void *data; size_t size; } kept[KEPT_BLOCKS];
static int kept_count;
static size_t kept_bytes, huge_blocks;

/* Guards the blocks, since free-threaded Python has no GIL. A fork waits for the lock, or its child
 * could inherit it locked. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(lock, unlock, unlock); }

static void *with_header(char *start, char *data, size_t size) {
    ((header *)data)[-1] = (header){start, size};
    og_poison(start, data - start);
    return data;
}

static header header_of(void *data) {
    og_unpoison((header *)data - 1, sizeof(header));
    header found = ((header *)data)[-1];
    og_poison((header *)data - 1, sizeof(header));
    return found;
}

/* From malloc, which is several times as quick as posix_memalign. Neighbours of whole pages get a
 * gap, since a load waits for a recent store at the same place in another page. */
static void *new_block(size_t size) {
    size_t spare = sizeof(header) + LINE * (size % PAGE ? 1 : 7);
    char *start = malloc(size + spare);
    if (!start) return NULL;
    char *data = (char *)((uintptr_t)(start + sizeof(header) + LINE - 1) & -LINE);
    og_poison(data + size, start + spare - data);
    return with_header(start, data, size);
}

static void *new_huge_block(size_t size) {
    size_t offset = (1 + huge_blocks++ % OFFSETS) * OFFSET_STEP;
    void *start;
    if (posix_memalign(&start, HUGE_PAGE, offset + size)) return NULL;
#ifdef MADV_HUGEPAGE
    madvise(start, offset + size, MADV_HUGEPAGE);
#endif
    return with_header(start, (char *)start + offset, size);
}

static void *take(int index) {
    void *data = kept[index].data;
    og_unpoison(data, kept[index].size);
    kept_bytes -= kept[index].size;
    memmove(kept + index, kept + index + 1, (--kept_count - index) * sizeof *kept);
    return data;
}

static void *large_block(size_t size) {
    for (int index = kept_count - 1; index >= 0; index--)
        if (kept[index].size == size) return take(index);
    for (;; free(header_of(take(0)).start)) {
        void *data = size < 2 * HUGE_PAGE ? new_block(size) : new_huge_block(size);
        if (data || !kept_count) return data;
    }
}

void *og_allocate(void *context, size_t size) {
    if (size > PTRDIFF_MAX) return NULL;
    if (size < OG_LARGE_RESULT) return new_block(size);
    lock();
    void *data = large_block(size);
    unlock();
    return data;
}

void *og_allocate_zeros(void *context, size_t count, size_t item_size) {
    size_t size;
    void *data = __builtin_mul_overflow(count, item_size, &size) ? NULL : og_allocate(context, size);
    return data ? memset(data, 0, size) : NULL;
}

void *og_reallocate(void *context, void *data, size_t size) {
    void *moved = og_allocate(context, size);
    if (!moved || !data) return moved;
    size_t old_size = header_of(data).size;
    memcpy(moved, data, size < old_size ? size : old_size);
    og_release(context, data, old_size);
    return moved;
}

void og_release(void *context, void *data, size_t size) {
    if (!data) return;
    header block = header_of(data);
    if (block.size < OG_LARGE_RESULT || block.size > KEPT_BYTES) return free(block.start);
    lock();
    while (kept_count == KEPT_BLOCKS || kept_bytes + block.size > KEPT_BYTES)
        free(header_of(take(0)).start);
    og_poison(data, block.size);
    kept[kept_count].data = data;
    kept[kept_count++].size = block.size;
    kept_bytes += block.size;
    unlock();
}
