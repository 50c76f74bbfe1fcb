/* The vector types and operations that formula kernels are written in.
 *
 * They use the vector extension of GCC and Clang, so one source serves every
 * processor. A kernel file defines OG_WIDEST, the size of its widest type (4 or
 * 8), and all its vectors have the number of lanes which fills a register with
 * that type. The last, partial vector of a row takes the same instructions as
 * the others, so a value never depends on its position.
 */
#ifndef OPGEN_VECTOR_H
#define OPGEN_VECTOR_H

#include "opgen_kernel.h"
#include "opgen_scalar.h"

#if defined(__AVX512F__)
#define OG_BYTES 64
#elif defined(__AVX2__)
#define OG_BYTES 32
#elif !defined(OG_BYTES)
#define OG_BYTES 16
#endif
#define OG_LANES (OG_BYTES / OG_WIDEST)

#define OG_INLINE static inline __attribute__((always_inline, unused))
#define OG_OUTLINE static __attribute__((noinline, unused))
#define OG_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define OG_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define OG_UNROLLED _Pragma("GCC unroll 16")
#define OG_JOIN_(a, b) a##b
#define OG_JOIN(a, b) OG_JOIN_(a, b)
/* The build sets OG_ISA, which keeps apart the kernels compiled from one file. */
#define OG_EXPORT(name) OG_JOIN(name##_, OG_ISA)

/* The file sets OG_KERNEL before each kernel, which keeps apart the names of their functions. */
#define OG_OWN(name) OG_JOIN(OG_KERNEL, _##name)
#define OG_VECTOR(T) T __attribute__((vector_size(OG_LANES * sizeof(T))))
#define OG_CAST(name, value) __builtin_convertvector(value, og_##name)
/* The same, where the types may differ in size. GCC 12 would then often convert lane by lane, yet
 * finds one instruction for a list of the lanes. AVX2 narrows integers only by a shuffle. */
#if defined(__clang__) || __GNUC__ < 12 || OG_BYTES == 16
#define OG_CONVERTED(name, value) OG_CAST(name, value)
#define OG_AS_INT32(value) OG_CAST(int32, value)
#else
/* On the way to a float. It is hidden from GCC, which would join the two conversions again. */
#define OG_AS_INT32(value) \
    ({ og_int32 whole = OG_CONVERTED(int32, value); __asm__("" : "+v"(whole)); whole; })
#define OG_LANE_OF(j, vector) vector[j]
#define OG_TIMES(j, factor) (j) * (factor)
#define OG_CONVERTED(name, value)                                                               \
    ({                                                                                          \
        const __auto_type own = (value);                                                        \
        typedef __typeof__(((og_##name){0})[0]) item;                                           \
        enum { parts = sizeof own[0] > sizeof(item) ? sizeof own[0] / sizeof(item) : 1 };       \
        typedef item cut __attribute__((vector_size(parts * sizeof(og_##name))));               \
        const union { __typeof__(own) whole; cut in_parts; } both = {own};                      \
        const int are_whole = __builtin_classify_type(own[0] + (item)0) == __builtin_classify_type(0); \
        sizeof own == sizeof(og_##name) ? OG_CAST(name, own)                                    \
        : OG_BYTES == 32 && parts > 1 && are_whole                                              \
            ? (og_##name)__builtin_shufflevector(both.in_parts, both.in_parts, OG_LIST(OG_TIMES, parts)) \
            : (og_##name){OG_LIST(OG_LANE_OF, own)};                                            \
    })
#endif

typedef OG_VECTOR(int32_t) og_int32;

/* A condition is a lane of all ones or all zeros. */
#if OG_WIDEST == 4
typedef OG_VECTOR(int32_t) og_bool;
#else
typedef OG_VECTOR(int64_t) og_bool;
#endif
typedef og_bool og_bits_bool;
#if OG_BYTES == 16 && OG_WIDEST == 8 && defined(__x86_64__) && !defined(__SSE4_2__)
/* GCC 12 would merge such conditions into comparisons that SSE2 lacks, and then crash. */
#define OG_TEST(comparison) \
    ({ og_bool tested = OG_CAST(bool, comparison); __asm__("" : "+x"(tested)); tested; })
#else
#define OG_TEST(comparison) OG_CONVERTED(bool, comparison)
#endif

/* A vector whose lane j is `expression`. */
#define OG_LANEWISE(name, expression)                                  \
    ({                                                                 \
        og_##name lanewise = {0};                                      \
        for (int j = 0; j < OG_LANES; j++) lanewise[j] = (expression); \
        lanewise;                                                      \
    })

/* A list of `each(j, more)` for every lane. */
#define OG_TWO(each, j, more) each(j, more), each(j + 1, more)
#define OG_FOUR(each, j, more) OG_TWO(each, j, more), OG_TWO(each, j + 2, more)
#define OG_EIGHT(each, j, more) OG_FOUR(each, j, more), OG_FOUR(each, j + 4, more)
#if OG_LANES == 2
#define OG_LIST(each, more) OG_TWO(each, 0, more)
#elif OG_LANES == 4
#define OG_LIST(each, more) OG_FOUR(each, 0, more)
#elif OG_LANES == 8
#define OG_LIST(each, more) OG_EIGHT(each, 0, more)
#else
#define OG_LIST(each, more) OG_EIGHT(each, 0, more), OG_EIGHT(each, 8, more)
#endif
#define OG_PARTNER(j, bit) (j) ^ (bit)
#define OG_IN_LANE(lane, expression) ({ const int j = lane; expression; })

/* Like OG_LANEWISE, for loads: the compiler then builds the vector in registers. */
#define OG_WRITTEN_OUT(name, expression) ((og_##name){OG_LIST(OG_IN_LANE, expression)})
/* 0, 1, 2 and so on, and one number in every lane, as integers of a type's width. */
#define OG_COUNTING(name) ((og_bits_##name){OG_LIST(OG_PARTNER, 0)})
#define OG_SMALL(name, number) ((og_bits_##name){0} + (__typeof__(((og_bits_##name){0})[0]))(number))

/* In OG_SWAPPED, lane j is lane j ^ bit of `a`. In OG_SHUFFLED, `places` count on from a to b. */
#if defined(__clang__)
#define OG_SWAPPED(name, a, bit) __builtin_shufflevector(a, a, OG_LIST(OG_PARTNER, bit))
#define OG_SHUFFLED(name, a, b, places)                                    \
    ({                                                                     \
        const og_##name both[] = {a, b};                                   \
        const og_bits_##name picks = (places) & (2 * OG_LANES - 1);        \
        OG_WRITTEN_OUT(name, both[picks[j] / OG_LANES][picks[j] % OG_LANES]); \
    })
#else
#define OG_SWAPPED(name, a, bit) __builtin_shuffle(a, (og_bits_##name){OG_LIST(OG_PARTNER, bit)})
#define OG_SHUFFLED(name, a, b, places) __builtin_shuffle(a, b, places)
#endif

OG_INLINE og_bool og_splat_bool(int truth) { return (og_bool){0} - (truth != 0); }
OG_INLINE og_bool og_first_lanes(int lanes) { return OG_TEST(OG_COUNTING(bool) < lanes); }
OG_INLINE og_bool og_where_bool(og_bool c, og_bool a, og_bool b) { return (c & a) | (~c & b); }

OG_INLINE int og_any(og_bool c) {
#if defined(__AVX512DQ__) && OG_BYTES == 64
    return __builtin_ia32_cvtd2mask512((int __attribute__((vector_size(64))))c);
#elif defined(__AVX2__) && OG_BYTES == 32
    return __builtin_ia32_movmskps256((float __attribute__((vector_size(32))))c);
#elif defined(__SSE2__) && OG_BYTES == 16
    return __builtin_ia32_movmskps((float __attribute__((vector_size(16))))c);
#else
    __typeof__(c[0] | 0) any = 0;
    for (int j = 0; j < OG_LANES; j++) any |= c[j];
    return any != 0;
#endif
}

/* Loads and stores of some lanes, which touch no other memory. ASan cannot see into assembly. */
#define OG_MOVED(T, data, offset) ((T *)((uintptr_t)(data) + (offset) * sizeof(T)))
#if defined(__AVX2__) && !defined(__SANITIZE_ADDRESS__)
#define OG_WIDE_MASKS OG_MASKS
#define OG_HAS_MASKS(T) (sizeof(T) >= 4)
#else
#define OG_WIDE_MASKS OG_NO_MASKS
#define OG_HAS_MASKS(T) 0
#endif
#if OG_BYTES == 64
#define OG_LOAD_MASKED(name, value, from, mask)                                             \
    __asm__("vmovdqu32 %1, %0%{%2%}%{z%}" : "=v"(value)                                     \
            : "m"(*(const og_##name *)(from)), "Yk"(OG_MASK_OF(name, mask)))
#define OG_STORE_MASKED(name, to, value, mask) \
    __asm__("vmovdqu32 %1, %0%{%2%}" : "+m"(*(og_##name *)(to)) : "v"(value), "Yk"(OG_MASK_OF(name, mask)))
#define OG_MASK_OF(name, mask)                                                              \
    ({                                                                                      \
        uint16_t bits;                                                                      \
        __asm__("vpmovd2m %1, %0" : "=Yk"(bits) : "v"(OG_CAST(bits_##name, mask)));         \
        bits;                                                                               \
    })
#else
#define OG_LOAD_MASKED(name, value, from, mask)       \
    __asm__("vmaskmovps %1, %2, %0" : "=x"(value)     \
            : "m"(*(const og_##name *)(from)), "x"(OG_CAST(bits_##name, mask)))
#define OG_STORE_MASKED(name, to, value, mask)                  \
    __asm__("vmaskmovps %1, %2, %0" : "+m"(*(og_##name *)(to))  \
            : "x"(value), "x"(OG_CAST(bits_##name, mask)))
#endif
/* A masked store of AVX2 is slow on AMD's processors, so a partial vector goes in pieces. */
#if OG_BYTES == 32 && !defined(__SANITIZE_ADDRESS__)
#define OG_STORE_FIRST(name, T, to, value, lanes)                                           \
    ({                                                                                      \
        union { og_##name own; og_bool whole; } rest = {value};                             \
        T *next = to;                                                                       \
        if (!OG_HAS_MASKS(T)) og_store_where_##name(to, value, og_first_lanes(lanes));      \
        else __asm__("test $16, %3; jz 1f; vmovups %x0, (%1); vextractf128 $1, %0, %x0; add $16, %1\n" \
                     "1: test $8, %3; jz 2f; vmovlps %x0, (%1); vmovhlps %x0, %x0, %x0; add $8, %1\n"  \
                     "2: test $4, %3; jz 3f; vmovss %x0, (%1)\n3:"                          \
                     : "+&x"(rest.whole), "+&r"(next), "+m"(*(og_##name *)(to))             \
                     : "r"((int)(lanes * sizeof(T))) : "cc");                               \
    })
#else
#define OG_STORE_FIRST(name, T, to, value, lanes) og_store_where_##name(to, value, og_first_lanes(lanes))
#endif
#define OG_MASKS(name, T)                                                                   \
    OG_INLINE og_##name og_load_where_##name(const T *from, og_bool mask) {                 \
        og_##name value;                                                                    \
        OG_LOAD_MASKED(name, value, from, mask);                                            \
        return value;                                                                       \
    }                                                                                       \
    OG_INLINE void og_store_where_##name(T *to, og_##name value, og_bool mask) {            \
        OG_STORE_MASKED(name, to, value, mask);                                             \
    }
#define OG_NO_MASKS(name, T)                                                                \
    OG_OUTLINE og_##name og_load_where_##name(const T *from, og_bool mask) {                \
        return OG_LANEWISE(name, mask[j] ? *OG_MOVED(T, from, j) : 0);                      \
    }                                                                                       \
    OG_OUTLINE void og_store_where_##name(T *to, og_##name value, og_bool mask) {           \
        for (int j = 0; j < OG_LANES; j++)                                                  \
            if (mask[j]) to[j] = value[j];                                                  \
    }

#define OG_SAME_WIDTH(name, comparison) \
    OG_CAST(bits_##name, __builtin_choose_expr(sizeof(og_##name) == OG_BYTES, OG_TEST(comparison), comparison))
#define OG_DEFINE_TYPE(name, T, Bits, MASKS, ...)                                           \
    typedef OG_VECTOR(T) og_##name;                                                         \
    typedef OG_VECTOR(Bits) og_bits_##name;                                                 \
    /* Subtracting zero keeps the sign of -0.0, which adding it would lose. */              \
    OG_INLINE og_##name og_splat_##name(T value) { return value - (og_##name){0}; }         \
    MASKS(name, T)                                                                          \
    /* As a sum, GCC makes one instruction of it and the comparison's mask. */              \
    OG_INLINE og_##name og_picked_by_##name(og_bits_##name c, og_##name a, og_##name b) {   \
        return (og_##name)((c & (og_bits_##name)a) + (~c & (og_bits_##name)b));             \
    }                                                                                       \
    OG_INLINE og_##name og_where_##name(og_bool c, og_##name a, og_##name b) {              \
        og_bits_##name mask = OG_CONVERTED(bits_##name, c);                                 \
        if (sizeof mask == sizeof c) return og_picked_by_##name(mask, a, b);                \
        return (og_##name)((mask & (og_bits_##name)a) | (~mask & (og_bits_##name)b));       \
    }                                                                                       \
    /* Idle lanes repeat a real element, which keeps them off the slow paths of libm. */    \
    OG_INLINE og_##name og_load_##name(const T *from, int lanes) {                          \
        og_##name value;                                                                    \
        if (lanes < OG_LANES) {                                                             \
            const og_bool mask = og_first_lanes(lanes);                                     \
            return og_where_##name(mask, og_load_where_##name(from, mask), og_splat_##name(*from)); \
        }                                                                                   \
        memcpy(&value, from, sizeof value);                                                 \
        return value;                                                                       \
    }                                                                                       \
    OG_INLINE void og_store_##name(T *to, og_##name value, int lanes) {                     \
        if (lanes < OG_LANES) OG_STORE_FIRST(name, T, to, value, lanes);                    \
        else memcpy(to, &value, sizeof value);                                              \
    }                                                                                       \
    OG_EXTREMES(name, larger, maximum, >, "max", __VA_ARGS__)                            \
    OG_EXTREMES(name, smaller, minimum, <, "min", __VA_ARGS__)

/* `plain` gives b unless a beats it, and `whole` also keeps a NaN in a. x86 has an instruction for
 * the first, which is quicker than a comparison and a choice, and which GCC often misses. */
#define OG_EXTREMES(name, plain, whole, beats, which, HOW, prefix, suffix)                  \
    OG_INLINE og_##name og_##plain##_##name(og_##name a, og_##name b) {                     \
        HOW(name, beats, "v" prefix which suffix);                                          \
        return a;                                                                           \
    }                                                                                       \
    OG_INLINE og_##name og_##whole##_##name(og_##name a, og_##name b) {                     \
        return og_picked_by_##name(OG_SAME_WIDTH(name, a != a), a, og_##plain##_##name(a, b)); \
    }
#define OG_COMPARING(name, beats, instruction) \
    a = og_picked_by_##name(OG_SAME_WIDTH(name, a beats b), a, b)
#if defined(__AVX2__)
#define OG_SINCE_AVX2(name, beats, instruction) \
    __asm__(instruction " %2, %1, %0" : "=v"(a) : "v"(a), "v"(b))
#else
#define OG_SINCE_AVX2(name, beats, instruction) a = OG_LANEWISE(name, a[j] beats b[j] ? a[j] : b[j])
#endif
#if OG_BYTES == 64
#define OG_SINCE_AVX512 OG_SINCE_AVX2
#else
#define OG_SINCE_AVX512 OG_COMPARING
#endif

OG_DEFINE_TYPE(int8, int8_t, int8_t, OG_NO_MASKS, OG_COMPARING, , )
OG_DEFINE_TYPE(int16, int16_t, int16_t, OG_NO_MASKS, OG_COMPARING, , )
OG_DEFINE_TYPE(int32, int32_t, int32_t, OG_WIDE_MASKS, OG_SINCE_AVX2, "p", "sd")
OG_DEFINE_TYPE(uint8, uint8_t, int8_t, OG_NO_MASKS, OG_COMPARING, , )
OG_DEFINE_TYPE(uint16, uint16_t, int16_t, OG_NO_MASKS, OG_COMPARING, , )
OG_DEFINE_TYPE(uint32, uint32_t, int32_t, OG_WIDE_MASKS, OG_SINCE_AVX2, "p", "ud")
OG_DEFINE_TYPE(float32, float, int32_t, OG_WIDE_MASKS, OG_SINCE_AVX2, , "ps")
#if OG_WIDEST == 8
OG_DEFINE_TYPE(int64, int64_t, int64_t, OG_WIDE_MASKS, OG_SINCE_AVX512, "p", "sq")
OG_DEFINE_TYPE(uint64, uint64_t, int64_t, OG_WIDE_MASKS, OG_SINCE_AVX512, "p", "uq")
OG_DEFINE_TYPE(float64, double, int64_t, OG_WIDE_MASKS, OG_SINCE_AVX2, , "pd")
/* The positions of a vector's lanes. Idle lanes repeat the first, as in a load: a position past the
 * end could raise an error. */
#define og_positions(first, lanes) ((OG_COUNTING(int64) & og_first_lanes(lanes)) + (int64_t)(first))
#endif

/* A streaming store, which bypasses the caches and so does not first read the line from memory. */
#if defined(__AVX2__) && OG_BYTES == 32 || defined(__AVX512F__)
#define OG_STREAM "vmovntps %1, %0"
#elif defined(__x86_64__) && OG_BYTES == 16
#define OG_STREAM "movntps %1, %0"
#endif
#if defined(OG_STREAM) && !defined(__SANITIZE_ADDRESS__) /* ASan cannot see into assembly */
#define OG_STREAMED(name, to, value)                                             \
    ({                                                                           \
        union { og_##name own; og_bool line; } both = {value};                   \
        __asm__(OG_STREAM : "=m"(*(og_bool *)(to)) : "x"(both.line));            \
    })
#else
#define OG_STREAMED(name, to, value) og_store_##name(to, value, OG_LANES)
#endif
#define OG_RESULT(name, slot, value)                                                          \
    if (sizeof(og_##name) == OG_BYTES && lanes == OG_LANES && OG_UNLIKELY(streams##slot))     \
        OG_STREAMED(name, p##slot + i, value);                                                \
    else og_store_##name(p##slot + i, value, lanes)

OG_INLINE og_bool og_load_bool(const uint8_t *from, int lanes) {
    return OG_TEST(og_load_uint8(from, lanes) != 0);
}

OG_INLINE void og_store_bool(uint8_t *to, og_bool value, int lanes) {
    og_store_uint8(to, OG_CONVERTED(uint8, -value), lanes);
}

/* Floats as integers. Those that 32 bits hold, every processor converts as a vector. */
#define OG_TRUNCATED(name, real, a)                                   \
    (OG_UNLIKELY(og_any(~OG_TEST(OG_ABS(real, a) < 0x1.fffffep30f)))  \
         ? OG_LANEWISE(name, og_truncate((a)[j]))                     \
         : OG_CONVERTED(name, OG_CAST(int32, a)))

#define OG_SIGN(name) ((og_bits_##name)og_splat_##name(-0.0))
#define OG_COPYSIGN(name, a, b) \
    ((og_##name)(((og_bits_##name)(a) & ~OG_SIGN(name)) | ((og_bits_##name)(b) & OG_SIGN(name))))
#define OG_ABS(name, a) ((og_##name)((og_bits_##name)(a) & ~OG_SIGN(name)))

/* Copies a slot's pointer and step to locals, so that they are not reloaded after each store. */
#define OG_SLOT(slot)                           \
    char *const data##slot = tile->data[slot];  \
    const ptrdiff_t step##slot = tile->step[slot]
#define OG_AT(T, slot, line) ((T *)(data##slot + (line) * step##slot))
#define OG_AHEAD(slot)                                    \
    const uintptr_t ahead##slot = tile->ahead[slot];      \
    const ptrdiff_t ahead_step##slot = tile->ahead_step[slot]
#define OG_PREFETCH(T, slot, line) \
    if (fetches)                   \
        __builtin_prefetch((char *)(ahead##slot + (line) * ahead_step##slot + i * sizeof(T)))
#define OG_IS_STREAMED(slot) (slot < 64 && tile->streaming >> slot % 64 & 1)
#define OG_STREAMS(slot) const int streams##slot = OG_IS_STREAMED(slot)
#define OG_ADDS(slot) const int adds##slot = tile->adding >> slot & 1

/* A block: the vectors that a stage's loops take turns on, and that a reduction sums apart. */
#define OG_BLOCK_VECTORS 16
#define OG_BLOCK (OG_BLOCK_VECTORS * OG_LANES)

/* Runs the statements for each vector of [first, last). The k-th starts at `i`. They prefetch
 * where `fetches` is set, since once for a cache line is enough. */
#define OG_EACH_HELD(first, last, ...)                                       \
    for (ptrdiff_t i = (first), k = 0; i < (last); i += OG_LANES, k++) {     \
        OG_FETCHES(1);                                                       \
        __VA_ARGS__                                                          \
    }

/* The same, with the number of `lanes` that lie in the range. */
#define OG_EACH_VECTOR(first, last, ...) \
    { ptrdiff_t i = (first), k = 0; OG_THE_REST(last, __VA_ARGS__) }

/* The same, unrolled, for statements that cost little more than the loop around them. */
#define OG_EACH_LIGHT(first, last, ...)                                                  \
    {                                                                                    \
        ptrdiff_t i = (first), k = 0;                                                    \
        while (i <= (last) - 4 * OG_LANES) {                                             \
            OG_WHOLE(1, __VA_ARGS__) OG_WHOLE(OG_BYTES == 64, __VA_ARGS__)               \
            OG_WHOLE(OG_BYTES > 16, __VA_ARGS__) OG_WHOLE(OG_BYTES == 64, __VA_ARGS__)   \
        }                                                                                \
        OG_THE_REST(last, __VA_ARGS__)                                                   \
    }

#define OG_FETCHES(truth) const int fetches __attribute__((unused)) = truth
#define OG_WHOLE(starts_line, ...) \
    { const int lanes = OG_LANES; OG_FETCHES(starts_line); __VA_ARGS__ i += OG_LANES, k++; }
#define OG_THE_REST(last, ...)                              \
    while (i <= (last) - OG_LANES) OG_WHOLE(1, __VA_ARGS__) \
    if (__builtin_expect(i < (last), 0)) {                  \
        const int lanes = (int)((last) - i);                \
        OG_FETCHES(0);                                      \
        if (lanes >= OG_LANES) __builtin_unreachable();     \
        __VA_ARGS__                                         \
    }

/* A very long stage is a table of `pieces`, which pass values on in `cells`. */
typedef og_bool og_cell; /* no vector is wider */
#define OG_CELL(name, index) (*(og_##name *)&cells[index])
#define OG_PIECE(name, line) \
    const char *name(const og_tile *tile, og_cell *cells, ptrdiff_t line, ptrdiff_t i, int lanes)
typedef OG_PIECE((*og_piece), line);
#define OG_RUN_PIECES(line)                                                    \
    for (size_t piece = 0; piece < sizeof pieces / sizeof *pieces; piece++) {  \
        const char *outcome = pieces[piece](tile, cells, line, i, lanes);      \
        if (outcome != OG_DONE) return outcome;                                \
    }

#include "opgen_halves.h"
#include "opgen_math.h"
#include "opgen_reduce.h"

#endif
