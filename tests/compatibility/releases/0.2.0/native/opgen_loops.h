/* What the kernels of formulas with indices and loops need, beside vectors.
 *
 * Each of their functions has the locals `outcome`, `fuel` and `distance`, and the label `done`,
 * after which it frees its memory. A single truth value is an int of all ones or all zeros, like a
 * vector's lane.
 */
#ifndef OPGEN_LOOPS_H
#define OPGEN_LOOPS_H

#include "opgen_vector.h"

#define OG_ALIGNED __attribute__((aligned(OG_BYTES)))
#define OG_ONE(name, expression) (expression)
/* A choice that stays a jump, since the next load would wait for a conditional move. */
#define OG_SELDOM(test, rare, usual) (OG_UNLIKELY(test) ? ({ __asm__ volatile(""); rare; }) : (usual))
/* A choice between integers. All three are hidden from the compiler, so it makes no jump of it. */
#define OG_WITHOUT_JUMP(test, yes, no)                        \
    ({                                                        \
        int64_t holds = (test), taken = (yes), other = (no);  \
        __asm__("" : "+r"(holds), "+r"(taken), "+r"(other));  \
        holds ? taken : other;                                \
    })
#if defined(__x86_64__)
#define OG_IN_VECTOR_REGISTER(value) __asm__("" : "+x"(value))
#else
#define OG_IN_VECTOR_REGISTER(value)
#endif
/* The same for floats, by a mask in their own registers. `truth` is -1 or 0. */
#define OG_CHOOSE(name, T, Bits)                                                         \
    OG_INLINE T og_choose_##name(int truth, T yes, T no) {                               \
        typedef T floats __attribute__((vector_size(16)));                               \
        typedef Bits bits __attribute__((vector_size(16)));                              \
        bits mask = {truth};                                                             \
        OG_IN_VECTOR_REGISTER(mask);                                                     \
        return ((floats)((mask & (bits)(floats){yes}) | (~mask & (bits)(floats){no})))[0]; \
    }
OG_CHOOSE(float32, float, int32_t)
OG_CHOOSE(float64, double, int64_t)
#define OG_LEAVE(result) do { outcome = (result); goto done; } while (0)

/* The steps of loops between two checks of whether the call should end. */
#define OG_FUEL 16384
#define OG_STEP                                                     \
    if (OG_UNLIKELY(--fuel < 0)) {                                  \
        fuel = OG_FUEL;                                             \
        if (!tile->goes_on(tile->watch)) OG_LEAVE(OG_STOPPED);      \
    }

/* Runs each slice as a tile of its own. A kernel takes an argument with no loop dimensions to be
 * the same for a whole tile, and vmap can make it differ. */
OG_OUTLINE const char *og_one_by_one(const og_tile *tile, const char *(*run)(const og_tile *),
                                     int slots) {
    char *data[slots];
    og_tile one = *tile;
    one.rows = 1, one.data = data;
    for (ptrdiff_t row = 0; row < tile->rows; row++) {
        for (int slot = 0; slot < slots; slot++) data[slot] = OG_ROW(char, slot);
        const char *outcome = tile->goes_on(tile->watch) ? run(&one) : OG_STOPPED;
        if (outcome != OG_DONE) return outcome;
    }
    return OG_DONE;
}

/* The memory of a temporary array. A loop reuses it for as long as it is large enough. */
typedef struct {
    void *data;
    size_t bytes;
} og_memory;

OG_INLINE void og_free(const og_tile *tile, og_memory memory) {
    if (memory.data) tile->release(NULL, memory.data, memory.bytes);
}

OG_OUTLINE int og_reserve(const og_tile *tile, og_memory *memory, size_t item, int rank,
                          const int64_t *shape) {
    size_t bytes = item;
    int is_huge = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] <= 0) return 1;
        is_huge |= __builtin_mul_overflow(bytes, (size_t)shape[axis], &bytes);
    }
    if (is_huge || bytes > PTRDIFF_MAX / 2) return 0;
    if (bytes <= memory->bytes) return 1;
    if (memory->data && bytes < 1 << 20) bytes *= 2; /* it may grow at each step */
    og_free(tile, *memory);
    *memory = (og_memory){tile->allocate(NULL, bytes), bytes};
    return memory->data != NULL;
}

#define OG_ALLOCATE(T, name, ...)                                                   \
    if (!og_reserve(tile, &name##_memory, sizeof(T),                                \
                    sizeof((int64_t[]){__VA_ARGS__}) / 8, (int64_t[]){__VA_ARGS__})) \
        OG_LEAVE(OG_OUT_OF_MEMORY);                                                 \
    T *name = name##_memory.data
#define OG_SWAP(a, b)                                  \
    do {                                               \
        og_memory held = a##_memory;                   \
        a##_memory = b##_memory, b##_memory = held;    \
        a = a##_memory.data, b = b##_memory.data;      \
    } while (0)

/* Prefetches the scalars of later slices. Gathers and scatters keep the processor from doing so. */
#define OG_FETCH_LATER(data) __builtin_prefetch(OG_MOVED(char, data, 1024))

/* Prefetches some way ahead of an element, if the engine has found the call to be large. With AVX2
 * that costs more on cached data than it gains on the rest. */
#define OG_FETCH_AT(data, offset, bytes) \
    if (OG_BYTES != 32 && distance)      \
        __builtin_prefetch(OG_MOVED(char, data, (offset) * sizeof *(data) + (bytes)), 0, 2)
#define OG_FETCH_AHEAD(data, offset) OG_FETCH_AT(data, offset, distance)
/* The same element of the next slice, if that is further and the L2 cache holds a few slices. */
#define OG_FETCH_NEXT_SLICE(data, offset, slot) \
    OG_FETCH_AT(data, offset,                   \
                tile->step[slot] > distance && tile->step[slot] <= 1 << 17 ? tile->step[slot] : distance)

/* Prefetches in a later row, once for each cache line of the vectors that run side by side. */
#define OG_ROWS_AHEAD 16
#define OG_FETCH_BELOW(data, offset, copy) \
    if ((copy) * OG_BYTES % 64 == 0) __builtin_prefetch(OG_MOVED(char, data, (offset) * sizeof *(data)))

OG_INLINE og_bool og_active(int lanes) {
    return lanes < OG_LANES ? og_first_lanes(lanes) : og_splat_bool(1);
}

OG_INLINE int og_first_active(og_bool mask) {
    int lane = 0;
    while (lane < OG_LANES - 1 && !mask[lane]) lane++;
    return lane;
}

/* The value among the lanes of a mask that `beats` all others. */
#define OG_EXTREME(vector, mask, beats)                                              \
    ({                                                                               \
        int64_t best = (vector)[og_first_active(mask)];                              \
        for (int j = 0; j < OG_LANES; j++)                                           \
            if ((mask)[j] && (vector)[j] beats best) best = (vector)[j];             \
        best;                                                                        \
    })

#include "opgen_access.h"
#include "opgen_transposed.h"

/* An index that rises by a small stride from lane to lane is compared and converted in 32 bits. */
#define OG_RISING(first, stride) (OG_COUNTING(int32) * (stride) + (int32_t)(first))
OG_INLINE int32_t og_clamped_gap(int64_t a, int64_t b) {
    int64_t gap;
    if (__builtin_sub_overflow(a, b, &gap)) gap = a < b ? INT64_MIN : INT64_MAX;
    return gap < -(1 << 30) ? -(1 << 30) : gap > 1 << 30 ? 1 << 30 : gap;
}
/* Whether the lanes after this first one could wrap around int64. */
OG_INLINE int og_is_extreme(int64_t first) { return (uint64_t)first + (1ull << 62) >= 1ull << 63; }
#define OG_INDEX_AS(name, first, stride)                                          \
    (og_within((first) + (1 << 30), 1u << 31) ? OG_CAST(name, OG_RISING(first, stride)) \
                                              : OG_LANEWISE(name, (first) + (int64_t)j * (stride)))

/* Old x86 processors get no tiles and no versions for short sizes, to spare the build. */
#if OG_BYTES == 16 && defined(__x86_64__)
#define OG_IS_OLD 1
#else
#define OG_IS_OLD 0
#endif

/* A loop may run several steps, or several vectors, side by side: their values are then arrays,
 * which the compiler keeps in registers. With 16 registers, rows side by side leave room for half
 * as many vectors. */
#define OG_TOGETHER(count) (OG_IS_OLD ? 1 : (count))
#define OG_BESIDE_ROWS(count) (OG_BYTES == 32 ? ((count) + 1) / 2 : OG_TOGETHER(count))
#define OG_EACH(copy, count) OG_UNROLLED for (int copy = 0; copy < (count); copy++)
#define OG_MERGE_EACH(name, totals, parts, is_first, is_last)                                       \
    og_sum_##name##_merge_each((void *)(totals), (void *)(parts), sizeof(parts) / sizeof(og_##name), \
                               is_first, is_last)
#define OG_AMONG(copy, value, count, beats)                                        \
    ({                                                                             \
        int64_t best = 0;                                                          \
        OG_EACH(copy, count) best = !copy || (value) beats best ? (value) : best;  \
        best;                                                                      \
    })
#define OG_ROUNDED_DOWN(first, last, unit)                          \
    ({                                                              \
        const int64_t steps = (last) - (first);                     \
        (first) + (steps > 0 ? steps - steps % (unit) : 0);         \
    })
/* One block, with a part for each copy. The parts start at cache lines. */
#define OG_ALLOCATE_COPIES(T, name, count, ...)                                             \
    if (!og_reserve(tile, &name##_memory, sizeof(T), 1 + sizeof((int64_t[]){__VA_ARGS__}) / 8, \
                    (int64_t[]){2 * (count), __VA_ARGS__}))                                 \
        OG_LEAVE(OG_OUT_OF_MEMORY);                                                         \
    const int64_t name##_part = og_part_size(name##_memory.bytes / (count)) / sizeof(T);    \
    T *name[count];                                                                         \
    OG_EACH(at, count) name[at] = OG_MOVED(T, name##_memory.data, at * name##_part)
OG_INLINE size_t og_part_size(size_t room) { return room < 128 ? room / 2 : (room / 2 + 63) & -64; }

/* Runs the statements with `size` as a constant, if it is 2 or 3. The block after it is for others. */
#define OG_FOR_COMMON_SIZES(size, ...)                              \
    if (!OG_IS_OLD && size == 2) { enum { size = 2 }; __VA_ARGS__ } \
    else if (!OG_IS_OLD && size == 3) { enum { size = 3 }; __VA_ARGS__ } else

/* Runs the statements for `count` vectors at once, and then for each vector that is left. If steps
 * may run twice, a last group that overlaps the one before it takes the place of several vectors. */
#define OG_EACH_GROUP(first, last, count, may_repeat, ...)                              \
    {                                                                                   \
        ptrdiff_t i = (first);                                                          \
        const ptrdiff_t last_group = (last) - (count) * OG_LANES;                       \
        while ((count) > 1 && i <= last_group) {                                        \
            enum { vectors = (count), lanes = OG_LANES };                               \
            { __VA_ARGS__ }                                                             \
            i += (count) * OG_LANES;                                                    \
            if (may_repeat && i > last_group && (last) - i > OG_LANES) i = last_group;  \
        }                                                                               \
        for (; i < (last); i += OG_LANES) {                                             \
            enum { vectors = 1 };                                                       \
            const int lanes = (last) - i < OG_LANES ? (last) - i : OG_LANES;            \
            __VA_ARGS__                                                                 \
        }                                                                               \
    }

/* Runs the statements for stretches of a loop, from `block` up to `end`, and spends their fuel at
 * once. In a long loop the first has `lead` steps, after which a store is aligned. */
#define OG_STRETCH 8192
#define OG_TO_A_LINE(data, offset) \
    (-((uintptr_t)(data) / sizeof *(data) + (offset)) % (64 / sizeof *(data)))
#define OG_IN_STRETCHES(first, last, lead, lanes, ...)                                         \
    for (int64_t block = (first), most = (last) - block < 256 ? 0 : (lead); block < (last);) { \
        most = most ? most : OG_STRETCH;                                                       \
        const int64_t end = (uint64_t)(last) - block > most ? block + most : (last);           \
        __VA_ARGS__                                                                            \
        fuel -= (uint64_t)(end - block) / (lanes), block = end, most = 0;                      \
        OG_STEP                                                                                \
    }

/* Threads share a loop in chunks. The chunks of a total depend on the sizes alone, and their
 * results are joined in order, so it has the same bits at any thread count. */
#define OG_MOST_CHUNKS 256
#ifndef OG_CHUNK_WORK /* tests lower it, so that small arrays are shared too */
#define OG_CHUNK_WORK 131072.0 /* in additions: enough to outweigh handing it to a thread */
#endif
#define OG_CHUNKS_PER_THREAD 8

#define OG_CHUNK(name)                                                                     \
    const char *name(const og_tile *tile, const void *given, int64_t first, int64_t last,  \
                     int chunk, int64_t *fuel_left)
typedef OG_CHUNK((*og_chunk));
/* A loop inside a recurrence is often short, and then also runs with no call. */
#if OG_BYTES > 16 && defined(__OPTIMIZE__)
#define OG_OFTEN_CALLED OG_INLINE
#else
#define OG_OFTEN_CALLED OG_OUTLINE
#endif

typedef struct {
    og_tile tile;
    og_chunk run;
    const void *given;
    int64_t first, last, size;
} og_sharing;

static __attribute__((unused)) void og_run_chunk(void *context, ptrdiff_t chunk, int worker) {
    const og_sharing *loop = context;
    int64_t fuel = OG_FUEL, first = loop->first + chunk * loop->size;
    int64_t last = loop->last - first < loop->size ? loop->last : first + loop->size;
    const char *outcome = loop->run(&loop->tile, loop->given, first, last, (int)chunk, &fuel);
#if defined(OG_STREAM)
    if (loop->tile.streaming) __asm__ volatile("sfence" ::: "memory"); /* before it counts as done */
#endif
    loop->tile.report(loop->tile.watch, outcome);
}

/* Runs a loop as at `most` so many chunks, each a multiple of `unit` steps. Returns their number, or
 * 0 if the call should end. */
OG_OUTLINE int og_share(const og_tile *tile, og_chunk run, const void *given, int64_t first,
                        int64_t last, double work, int unit, int most) {
    int64_t count = last - first;
    double wanted = count * work / OG_CHUNK_WORK;
    int64_t size = ((count - 1) / (wanted < most ? (int)wanted : most) / unit + 1) * unit;
    og_sharing loop = {*tile, run, given, first, last, size};
    int chunks = (int)((count - 1) / size + 1);
    if (chunks > 1) loop.tile.threads = 1;
    tile->parallel(og_run_chunk, &loop, chunks, tile->threads, tile->watch);
    return tile->goes_on(tile->watch) ? chunks : 0;
}

/* The unit of a loop whose rows run side by side: a thread's share, if that is not too few. */
OG_INLINE int og_rows_together(int64_t rows, int threads, int fewest, int most) {
    return rows >= most * threads ? most : rows >= fewest * threads ? (rows - 1) / threads + 1 : 1;
}

/* Gives the number of chunks. If `most` is 0, that may depend on the number of threads. */
#define OG_SHARE(run, given, first, last, work, unit, most)                                   \
    ({                                                                                        \
        int chunks = 1;                                                                       \
        if (((most) ? (most) : tile->threads) > 1 && (last) > (first) &&                      \
            ((last) - (first)) * (work) >= 2 * OG_CHUNK_WORK) {                               \
            chunks = og_share(tile, run, given, first, last, work, unit,                      \
                              (most) ? (most) : OG_CHUNKS_PER_THREAD * tile->threads);        \
            if (!chunks) OG_LEAVE(OG_STOPPED);                                                \
        } else {                                                                              \
            int64_t left = fuel;                                                              \
            if ((outcome = run(tile, given, first, last, 0, &left)) != OG_DONE) goto done;    \
            fuel = left;                                                                      \
        }                                                                                     \
        chunks;                                                                               \
    })

/* Chunks that add to the same arrays each get a copy of them. There are few enough that the copies
 * take little memory, and little time beside the loop's `work`. */
#define OG_MOST_COPIES 16
#define OG_COPIED_BYTES 32e6
OG_INLINE int og_most_copies(double work, double bytes) {
    double cheap = work / (OG_CHUNK_WORK * (1 + bytes / 4096));
    double small = 2 + OG_COPIED_BYTES / (bytes + 1);
    double most = cheap < small ? cheap : small;
    return most < 2 ? 1 : most < OG_MOST_COPIES ? (int)most & ~1 : OG_MOST_COPIES;
}
#define OG_OWN_COPY(copies)                                                                   \
    (chunk && copies##_size                                                                   \
         ? memset(copies + (chunk - 1) * copies##_size, 0, copies##_size * sizeof *copies)    \
         : (void *)copies##_first)
/* It leaves alone what the loop has not added to: other steps of a loop around it may be at work
 * there. Most vectors of a copy have no zero, or nothing else. */
#define OG_JOIN_COPIES(T, array, copies, count, size)                                        \
    for (int copy = 0; copy < (count); copy++) {                                             \
        typedef T line __attribute__((vector_size(OG_BYTES), aligned(1)));                   \
        const int64_t length = (size), width = OG_BYTES / sizeof(T);                         \
        const T *const own = copies + copy * length;                                         \
        for (int64_t at = 0; at < length; at += width) {                                     \
            if (sizeof(T) >= 4 && length - at >= width) {                                    \
                const line part = *(const line *)(own + at);                                 \
                if (!og_any((og_bool)(part != 0))) continue;                                 \
                if (!og_any((og_bool)(part == 0))) { *(line *)(array + at) += part; continue; } \
            }                                                                                \
            for (int64_t j = at; j < at + width && j < length; j++)                          \
                if (own[j] != 0) array[j] += own[j];                                         \
        }                                                                                    \
    }

#endif
