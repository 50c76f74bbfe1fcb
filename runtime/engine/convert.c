/* Copies runs of values between strides, byte orders and types. */
#include "convert.h"

#include "opgen_scalar.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define BLOCK 256
#define MIN(a, b) ((a) < (b) ? (a) : (b))

const uint8_t og_type_size[] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16};
int og_isa;

int og_best_isa(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return OG_BASELINE;
    int wide = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
               __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return wide ? OG_AVX512 : OG_AVX2;
#else
    return OG_BASELINE;
#endif
}

#define STRIDED(size, to_stride, from_stride)                               \
    for (ptrdiff_t i = 0; i < count; i++)                                   \
        memcpy(to + i * (to_stride), from + i * (from_stride), size)

/* A constant stride lets the compiler use vectors. */
#define COPY(size)                                                          \
    case size:                                                              \
        if (to_stride != size) STRIDED(size, to_stride, from_stride);       \
        else if (from_stride == 0) STRIDED(size, size, 0);                  \
        else if (from_stride == 2 * size) STRIDED(size, size, 2 * size);    \
        else if (from_stride == -size) STRIDED(size, size, -size);          \
        else STRIDED(size, size, from_stride);                              \
        break;

OG_FOR_EACH_ISA(copy_strided,
                (char *restrict to, ptrdiff_t to_stride, const char *restrict from,
                 ptrdiff_t from_stride, ptrdiff_t count, int size),
                (to, to_stride, from, from_stride, count, size),
                { switch (size) { COPY(1) COPY(2) COPY(4) COPY(8) COPY(16) } })

static void copy(og_run to, og_run from, ptrdiff_t count) {
    int size = og_type_size[from.type];
    if (to.swapped != from.swapped) {
        for (ptrdiff_t i = 0; i < count; i++)
            for (int byte = 0; byte < size; byte++)
                to.data[i * to.stride + byte] = from.data[i * from.stride + size - 1 - byte];
    } else if (to.stride == size && from.stride == size) {
        memcpy(to.data, from.data, count * size);
    } else {
        copy_strided(to.data, to.stride, from.data, from.stride, count, size);
    }
}

#define EACH(To, From, expression)                  \
    for (ptrdiff_t i = 0; i < count; i++) {         \
        From value = ((const From *)source)[i];     \
        ((To *)target)[i] = (To)(expression);       \
    }                                               \
    return;

#if defined(__x86_64__)
/* Every processor with AVX2 also has F16C. */
__attribute__((target("avx2,f16c"))) static void widen_float16(float *to, const uint16_t *from,
                                                               ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(from + i))));
    for (; i < count; i++) to[i] = og_from_float16(from[i]);
}

__attribute__((target("avx2,f16c"))) static void narrow_float16(uint16_t *to, const float *from,
                                                                ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + 8 <= count; i += 8)
        _mm_storeu_si128((__m128i *)(to + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
    for (; i < count; i++) to[i] = og_to_float16(from[i]);
}

__attribute__((target("avx2"))) static void widen_bfloat16(float *to, const uint16_t *from,
                                                           ptrdiff_t count) {
    ptrdiff_t i = 0;
    for (; i + 8 <= count; i += 8) {
        __m256i bits = _mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(from + i)));
        _mm256_storeu_si256((__m256i *)(to + i), _mm256_slli_epi32(bits, 16));
    }
    for (; i < count; i++) to[i] = og_from_bfloat16(from[i]);
}

__attribute__((target("avx2"))) static void narrow_bfloat16(uint16_t *to, const float *from,
                                                            ptrdiff_t count) {
    typedef uint32_t words __attribute__((vector_size(32)));
    ptrdiff_t i = 0;
    for (; i + 16 <= count; i += 16) {
        __m256 low = _mm256_loadu_ps(from + i), high = _mm256_loadu_ps(from + i + 8);
        if (_mm256_movemask_ps(_mm256_cmp_ps(low, high, _CMP_UNORD_Q))) break; /* a NaN */
        words a = (words)low, b = (words)high;
        a = (a + 0x7fff + (a >> 16 & 1)) >> 16, b = (b + 0x7fff + (b >> 16 & 1)) >> 16;
        __m256i packed = _mm256_packus_epi32((__m256i)a, (__m256i)b);
        _mm256_storeu_si256((__m256i *)(to + i), _mm256_permute4x64_epi64(packed, 0xd8));
    }
    for (; i < count; i++) to[i] = og_to_bfloat16(from[i]);
}

/* The same four on twice the lanes. Each gives the number of values that it has converted. */
#define WIDE(name, To, From, step)                                                       \
    __attribute__((target("avx512f"))) static ptrdiff_t name##_wide(To *to, const From *from, \
                                                                    ptrdiff_t count) {   \
        ptrdiff_t i = 0;                                                                 \
        for (; i + 16 <= count; i += 16) { step }                                        \
        return i;                                                                        \
    }
#define HALVES _mm256_loadu_si256((const __m256i *)(from + i))
WIDE(widen_float16, float, uint16_t, _mm512_storeu_ps(to + i, _mm512_cvtph_ps(HALVES));)
WIDE(widen_bfloat16, float, uint16_t,
     _mm512_storeu_si512(to + i, _mm512_slli_epi32(_mm512_cvtepu16_epi32(HALVES), 16));)
WIDE(narrow_float16, uint16_t, float,
     _mm256_storeu_si256((__m256i *)(to + i),
                         _mm512_cvtps_ph(_mm512_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));)
WIDE(narrow_bfloat16, uint16_t, float,
     typedef uint32_t words __attribute__((vector_size(64)));
     __m512 floats = _mm512_loadu_ps(from + i);
     if (_mm512_cmp_ps_mask(floats, floats, _CMP_UNORD_Q)) break; /* a NaN */
     words a = (words)floats;
     a = (a + 0x7fff + (a >> 16 & 1)) >> 16;
     _mm256_storeu_si256((__m256i *)(to + i), _mm512_cvtepi32_epi16((__m512i)a));)
#define CONVERT(name, To, From)                                                        \
    {                                                                                  \
        ptrdiff_t done = og_isa >= OG_AVX512 ? name##_wide(target, source, count) : 0; \
        return name((To *)target + done, (const From *)source + done, count - done);   \
    }
#endif

/* The cast from one type to any other. `real` reads the value as a number, `whole` as an integer,
 * and `single` as a float that can safely be rounded again to 16 bits. */
#define FROM(code, From, real, whole, single)                                  \
    case code:                                                                 \
        switch (to) {                                                          \
        case OG_BOOL: EACH(uint8_t, From, (real) != 0)                         \
        case OG_INT8: case OG_UINT8: EACH(uint8_t, From, whole)                \
        case OG_INT16: case OG_UINT16: EACH(uint16_t, From, whole)             \
        case OG_INT32: case OG_UINT32: EACH(uint32_t, From, whole)             \
        case OG_INT64: case OG_UINT64: EACH(uint64_t, From, whole)             \
        case OG_FLOAT16: EACH(uint16_t, From, og_to_float16(single))           \
        case OG_BFLOAT16: EACH(uint16_t, From, og_to_bfloat16(single))         \
        case OG_FLOAT32: EACH(float, From, real)                               \
        default: EACH(double, From, real)                                      \
        }
#define FROM_WHOLE(code, From, whole) FROM(code, From, whole, whole, og_sticky_float(whole))
#define FROM_SINGLE(code, From, real) FROM(code, From, real, og_truncate(real), real)

static void cast(void *restrict target, int to, const void *restrict source, int from,
                 ptrdiff_t count) {
#if defined(__x86_64__)
    if (og_isa >= OG_AVX2) {
        if (from == OG_FLOAT16 && to == OG_FLOAT32) CONVERT(widen_float16, float, uint16_t)
        if (from == OG_FLOAT32 && to == OG_FLOAT16) CONVERT(narrow_float16, uint16_t, float)
        if (from == OG_BFLOAT16 && to == OG_FLOAT32) CONVERT(widen_bfloat16, float, uint16_t)
        if (from == OG_FLOAT32 && to == OG_BFLOAT16) CONVERT(narrow_bfloat16, uint16_t, float)
    }
#endif
    switch (from) {
        FROM_WHOLE(OG_BOOL, uint8_t, value != 0)
        FROM_WHOLE(OG_INT8, int8_t, value)
        FROM_WHOLE(OG_INT16, int16_t, value)
        FROM_WHOLE(OG_INT32, int32_t, value)
        FROM_WHOLE(OG_INT64, int64_t, value)
        FROM_WHOLE(OG_UINT8, uint8_t, value)
        FROM_WHOLE(OG_UINT16, uint16_t, value)
        FROM_WHOLE(OG_UINT32, uint32_t, value)
        FROM_WHOLE(OG_UINT64, uint64_t, value)
        FROM_SINGLE(OG_FLOAT16, uint16_t, og_from_float16(value))
        FROM_SINGLE(OG_BFLOAT16, uint16_t, og_from_bfloat16(value))
        FROM_SINGLE(OG_FLOAT32, float, value)
        FROM(OG_FLOAT64, double, value, og_truncate(value), og_sticky_float(value))
    }
}

static int is_plain(og_run run) {
    int size = og_type_size[run.type];
    return run.stride == size && !run.swapped && (uintptr_t)run.data % size == 0;
}

og_run og_part_of(og_run run, int part) {
    static const uint8_t zero = 0;
    if (!og_is_complex(run.type)) return part ? (og_run){(char *)&zero, 0, OG_UINT8, 0} : run;
    run.type = run.type == OG_COMPLEX64 ? OG_FLOAT32 : OG_FLOAT64;
    run.data += part * og_type_size[run.type];
    return run;
}

void og_convert(og_run to, og_run from, ptrdiff_t count) {
    if (to.type == from.type && to.type != OG_BOOL && (to.swapped == from.swapped || !og_is_complex(to.type)))
        return copy(to, from, count);
    if (og_is_complex(to.type) || og_is_complex(from.type)) {
        for (int part = 0; part <= og_is_complex(to.type); part++)
            og_convert(og_part_of(to, part), og_part_of(from, part), count);
        return;
    }
    int plain_from = is_plain(from), plain_to = is_plain(to);
    if (plain_from && plain_to) return cast(to.data, to.type, from.data, from.type, count);
    _Alignas(64) char read[BLOCK * 8], written[BLOCK * 8];
    for (; count > 0; count -= BLOCK) {
        ptrdiff_t block = MIN(count, BLOCK);
        og_run source = {plain_from ? from.data : read, og_type_size[from.type], from.type, 0};
        og_run target = {plain_to ? to.data : written, og_type_size[to.type], to.type, 0};
        if (!plain_from) copy(source, from, block);
        cast(target.data, to.type, source.data, from.type, block);
        if (!plain_to) copy(to, target, block);
        from.data += block * from.stride;
        to.data += block * to.stride;
    }
}

void og_convert_via(og_run to, int via, og_run from, ptrdiff_t count) {
    if (via == to.type || via == from.type) return og_convert(to, from, count);
    _Alignas(64) char rounded[BLOCK * 16];
    og_run between = {rounded, og_type_size[via], via, 0};
    for (; count > 0; count -= BLOCK) {
        ptrdiff_t block = MIN(count, BLOCK);
        og_convert(between, from, block);
        og_convert(to, between, block);
        from.data += block * from.stride;
        to.data += block * to.stride;
    }
}
