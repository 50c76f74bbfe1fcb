/* Loads and stores of float32 vectors whose operand may be a 16-bit float in memory.
 *
 * A kernel has a second version of its stages with these (see OG_HALVES), on processors that convert
 * a whole vector at once. They give the same bits as the engine's conversions.
 */
#ifndef OPGEN_HALVES_H
#define OPGEN_HALVES_H

#if defined(__AVX2__)
#define OG_WITH_HALVES 1

/* Every processor with AVX2 also has F16C. ASan cannot see into assembly, so there it gets a copy. */
#if defined(__SANITIZE_ADDRESS__)
#define OG_IS_WHOLE(lanes) 0
#else
#define OG_IS_WHOLE(lanes) (lanes == OG_LANES)
#endif

typedef struct { uint16_t each[OG_LANES]; } og_halves;

OG_INLINE og_float32 og_widened(int type, const void *from) {
    og_float32 value;
    if (type == OG_FLOAT16) {
        __asm__("vcvtph2ps %1, %0" : "=v"(value) : "m"(*(const og_halves *)from));
        return value;
    }
    __asm__("vpmovzxwd %1, %0" : "=v"(value) : "m"(*(const og_halves *)from));
    return (og_float32)((og_uint32)value << 16);
}

OG_INLINE void og_narrow(int type, void *to, og_float32 value) {
    if (type == OG_FLOAT16) {
        __asm__("vcvtps2ph $0, %1, %0" : "=m"(*(og_halves *)to) : "v"(value));
        return;
    }
    const og_uint32 bits = (og_uint32)value, rounded = bits + 0x7fff + (bits >> 16 & 1);
    og_uint32 own = og_picked_by_uint32(value != value, bits | 0x400000, rounded);
#if OG_BYTES == 32 && OG_WIDEST == 4 && !defined(__SANITIZE_ADDRESS__) /* GCC takes two more steps */
    const og_uint32 tops = {0x07060302, 0x0f0e0b0a, 0, 0, 0x07060302, 0x0f0e0b0a, 0, 0};
    __asm__("vpshufb %2, %1, %0; vpermq $8, %0, %0" : "=x"(own) : "x"(own), "xm"(tops));
    memcpy(to, &own, sizeof(og_halves));
#else
    og_store_uint16(to, OG_CAST(uint16, own >> 16), OG_LANES);
#endif
}

/* The first `lanes` of a vector's 16-bit floats. Idle lanes repeat the first, as in any load. */
#if OG_BYTES == 64 && !defined(__SANITIZE_ADDRESS__)
OG_INLINE og_uint16 og_load_some_halves(const uint16_t *from, int lanes) {
    og_uint16 bits = og_splat_uint16(*from);
    __asm__("vmovdqu16 %1, %0%{%2%}" : "+v"(bits)
            : "m"(*(const og_halves *)from), "Yk"((uint16_t)((1 << lanes) - 1)));
    return bits;
}
OG_INLINE void og_store_some_halves(uint16_t *to, og_uint16 bits, int lanes) {
    __asm__("vmovdqu16 %1, %0%{%2%}" : "+m"(*(og_halves *)to)
            : "v"(bits), "Yk"((uint16_t)((1 << lanes) - 1)));
}
#else
#define og_load_some_halves og_load_uint16
#define og_store_some_halves og_store_uint16
#endif

/* The vector that starts at element `i` of a row, which `is_half` of that `type` or else float32. */
OG_INLINE og_float32 og_load_as(int is_half, int type, const float *row, ptrdiff_t i, int lanes) {
    if (OG_UNLIKELY(!is_half)) return og_load_float32(row + i, lanes);
    if (OG_IS_WHOLE(lanes)) return og_widened(type, (const uint16_t *)row + i);
    const og_uint16 bits = og_load_some_halves((const uint16_t *)row + i, lanes);
    return og_widened(type, &bits);
}

OG_INLINE void og_store_half(int type, uint16_t *to, og_float32 value, int lanes) {
    og_uint16 bits;
    og_narrow(type, OG_IS_WHOLE(lanes) ? (void *)to : &bits, value);
    if (!OG_IS_WHOLE(lanes)) og_store_some_halves(to, bits, lanes);
}

#define OG_LOAD_AS(slot) og_load_as(is_half##slot, half, p##slot, i, lanes)
#define OG_RESULT_AS(slot, value)                                                             \
    if (!OG_UNLIKELY(!is_half##slot)) og_store_half(half, (uint16_t *)p##slot + i, value, lanes); \
    else OG_RESULT(float32, slot, value)
#define OG_IS_HALF(slot) const int is_half##slot = slot < 64 && tile->halves >> slot % 64 & 1
#define OG_PREFETCH_AS(slot, line) \
    if (fetches)                   \
        __builtin_prefetch((char *)(ahead##slot + (line) * ahead_step##slot) + (i << (2 - is_half##slot)))

/* In a kernel with loops, each of these takes a port as OG_HALF_IN(slot) and then its pointer. */
#define OG_READ_HALVES const uint64_t halves __attribute__((unused)) = tile->halves; \
                       const int half __attribute__((unused)) = tile->half
#define OG_HALF_IN(slot) halves >> slot & 1, half

OG_INLINE float og_one_as(int is_half, int type, const float *row, ptrdiff_t i) {
    if (!is_half) return row[i];
    const uint16_t bits = ((const uint16_t *)row)[i];
    return type == OG_FLOAT16 ? og_from_float16(bits) : og_from_bfloat16(bits);
}

OG_INLINE void og_set_one_as(int is_half, int type, float *row, ptrdiff_t i, float value) {
    if (!is_half) row[i] = value;
    else ((uint16_t *)row)[i] = type == OG_FLOAT16 ? og_to_float16(value) : og_to_bfloat16(value);
}

/* The head of a stage, whose body is compiled once for each type of 16 bits. */
#define OG_FOR_BOTH_HALVES(name)                                                              \
    OG_INLINE const char *name##_as(const og_tile *tile, int half);                           \
    static const char *name(const og_tile *tile) {                                            \
        return tile->half == OG_FLOAT16 ? name##_as(tile, OG_FLOAT16) : name##_as(tile, OG_BFLOAT16); \
    }                                                                                         \
    OG_INLINE const char *name##_as(const og_tile *tile, int half)
#else
#define OG_WITH_HALVES 0
#endif

#endif
