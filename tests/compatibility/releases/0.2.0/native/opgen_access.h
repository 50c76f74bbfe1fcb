/* Loads and stores of the kernels with loops.
 *
 * Lane j is at `offset + j * stride` of a slice with `size` elements, and its slice starts at
 * `data + j * step`. An offset that is out of range reads 0, and stores nothing.
 */
#ifndef OPGEN_ACCESS_H
#define OPGEN_ACCESS_H

OG_INLINE int og_within(int64_t offset, int64_t size) { return (uint64_t)offset < (uint64_t)size; }

/* Whether all the offsets `first + j * stride` of a vector are in range. */
OG_INLINE int og_all_within(int64_t first, int64_t stride, int64_t size, int lanes) {
    if (__builtin_constant_p(stride) && stride == 1) /* one test, whose bound a loop works out once */
        return og_within(first, size < lanes ? 0 : size - lanes + 1);
    return og_within(stride + (INT64_C(1) << 48), INT64_C(1) << 49) && og_within(first, size) &&
           og_within(first + (lanes - 1) * stride, size);
}

/* The even lanes of one vector and the odd lanes of the next. GCC takes slower shuffles for AVX2. */
#if OG_BYTES == 32
#define OG_EVENS(name, low, high)                                                                \
    ({                                                                                           \
        union { og_##name own; float __attribute__((vector_size(32))) bits; } a = {low}, b = {high}; \
        __asm__("vshufps $0xd8, %1, %0, %0; vpermpd $0xd8, %0, %0" : "+x"(a.bits) : "xm"(b.bits)); \
        a.own;                                                                                   \
    })
#else
#define OG_EVENS(name, low, high) (low)
#endif

#define OG_ACCESS(name, T)                                                                        \
    /* The last vector is moved back, so that it reads nothing past the last lane's element. */   \
    OG_INLINE og_##name og_every_##name(const T *from, int stride) {                              \
        const og_bits_##name places = OG_COUNTING(name) * OG_SMALL(name, stride);                 \
        og_##name value = og_load_##name(from, OG_LANES);                                         \
        if (OG_BYTES == 32 && OG_LANES == 8 && sizeof(T) == 4 && stride == 2)                     \
            return OG_EVENS(name, value, og_load_##name(from + OG_LANES - 1, OG_LANES));          \
        OG_UNROLLED for (int part = 1; part < stride; part++) {                                   \
            const int start = part * OG_LANES - (part + 1 < stride ? 0 : stride - 1);             \
            const og_bits_##name is_new = places >= OG_SMALL(name, part * OG_LANES);              \
            const og_bits_##name old = part == 1 ? places : OG_COUNTING(name);                    \
            value = OG_SHUFFLED(name, value, og_load_##name(from + start, OG_LANES),              \
                (is_new & (OG_LANES | (places - OG_SMALL(name, start)))) | (~is_new & old));      \
        }                                                                                         \
        return value;                                                                             \
    }                                                                                             \
    OG_OUTLINE og_##name og_far_apart_##name(const T *from, int64_t stride, int lanes) {          \
        if (lanes < OG_LANES && OG_HAS_MASKS(T) && stride == 2) {                                 \
            const int count = 2 * lanes - 1;                                                      \
            const og_##name low = og_load_where_##name(from, og_first_lanes(count));              \
            const og_##name high = og_load_where_##name(OG_MOVED(T, from, OG_LANES), og_first_lanes(count - OG_LANES)); \
            return OG_SHUFFLED(name, low, high, OG_CAST(bits_##name, og_first_lanes(lanes)) & (OG_COUNTING(name) << 1)); \
        }                                                                                         \
        if (lanes < OG_LANES) return OG_LANEWISE(name, from[j < lanes ? j * stride : 0]);         \
        if (OG_LANES >= 8 && stride == 2) return og_every_##name(from, 2);                        \
        if (OG_LANES >= 8 && stride == 3) return og_every_##name(from, 3);                        \
        return OG_WRITTEN_OUT(name, from[j * stride]);                                            \
    }                                                                                             \
    OG_INLINE og_##name og_strided_##name(const T *from, int64_t stride, int lanes) {             \
        if (stride == 1) return og_load_##name(from, lanes);                                      \
        if (stride == 0) return og_splat_##name(*from);                                           \
        if (__builtin_constant_p(stride) && lanes == OG_LANES) {                                  \
            if (stride > 1 && stride <= OG_LANES / 2) return og_every_##name(from, stride);       \
            if (stride == -1)                                                                     \
                return OG_SWAPPED(name, og_load_##name(from + 1 - OG_LANES, OG_LANES), OG_LANES - 1); \
        }                                                                                         \
        if (__builtin_constant_p(stride) && stride == -1 && OG_HAS_MASKS(T)) {                    \
            const og_bool is_read = ~og_first_lanes(OG_LANES - lanes);                            \
            const og_##name back = og_load_where_##name(OG_MOVED(T, from, 1 - OG_LANES), is_read); \
            return OG_SWAPPED(name, og_where_##name(is_read, back, og_splat_##name(*from)), OG_LANES - 1); \
        }                                                                                         \
        return og_far_apart_##name(from, stride, lanes);                                          \
    }                                                                                             \
    OG_OUTLINE og_##name og_at_an_end_##name(const T *data, int64_t step, int64_t offset,         \
                                             int64_t stride, int64_t size, int lanes) {           \
        if (stride == 1 && !step && offset > -OG_LANES && offset < size) {                        \
            const int64_t end = size - offset < lanes ? size - offset : lanes;                    \
            const og_bool is_read = og_first_lanes(end) & ~og_first_lanes(offset < 0 ? -offset : 0); \
            return og_load_where_##name(OG_MOVED(T, data, offset), is_read);                      \
        }                                                                                         \
        return OG_LANEWISE(name, j < lanes && og_within(offset + j * stride, size)                \
                                     ? data[j * step + offset + j * stride] : 0);                 \
    }                                                                                             \
    OG_INLINE og_##name og_guarded_##name(const T *data, int64_t step, int64_t offset,            \
                                          int64_t stride, int64_t size, int lanes) {              \
        if (__builtin_expect(og_all_within(offset, stride, size, lanes), 1))                      \
            return og_strided_##name(data + offset, stride + step, lanes);                        \
        if (stride == 1 && (offset >= size || offset <= -lanes)) return og_splat_##name(0);       \
        return og_at_an_end_##name(data, step, offset, stride, size, lanes);                      \
    }                                                                                             \
    OG_INLINE void og_put_every_##name(T *to, int stride, og_##name value) {                      \
        OG_UNROLLED for (int part = 0; part < stride; part++) {                                   \
            const og_bits_##name place = OG_COUNTING(name) + OG_SMALL(name, part * OG_LANES);     \
            const og_bits_##name gap = OG_SMALL(name, stride);                                    \
            og_store_where_##name(to + part * OG_LANES, OG_SHUFFLED(name, value, value, place / gap), \
                                  OG_TEST(place % gap == 0));                                     \
        }                                                                                         \
    }                                                                                             \
    OG_OUTLINE void og_put_apart_##name(T *to, int64_t stride, og_##name value, int lanes) {      \
        if (OG_BYTES == 64 && OG_HAS_MASKS(T) && lanes == OG_LANES) {                             \
            if (stride == 2) return og_put_every_##name(to, 2, value);                            \
            if (stride == 3) return og_put_every_##name(to, 3, value);                            \
            if (stride == 4) return og_put_every_##name(to, 4, value);                            \
        }                                                                                         \
        if (lanes < OG_LANES) for (int j = 0; j < lanes; j++) to[j * stride] = value[j];          \
        else OG_UNROLLED for (int j = 0; j < OG_LANES; j++) to[j * stride] = value[j];            \
    }                                                                                             \
    OG_INLINE void og_put_##name(T *to, int64_t stride, og_##name value, int lanes) {             \
        if (stride == 1) og_store_##name(to, value, lanes);                                       \
        else og_put_apart_##name(to, stride, value, lanes);                                       \
    }                                                                                             \
    OG_INLINE void og_stream_##name(T *to, og_##name value, int lanes, int streams) {             \
        const int is_whole = sizeof value == OG_BYTES && lanes == OG_LANES;                       \
        if (streams && is_whole && !((uintptr_t)to % OG_BYTES)) OG_STREAMED(name, to, value);     \
        else og_store_##name(to, value, lanes);                                                   \
    }                                                                                             \
    OG_OUTLINE void og_put_where_##name(T *data, int64_t step, int64_t offset, int64_t stride,     \
                                       int64_t size, og_##name value, og_bool mask) {             \
        if (og_all_within(offset, stride, size, OG_LANES)) {                                      \
            if (!og_any(~mask)) return og_put_##name(data + offset, stride + step, value, OG_LANES); \
            if (stride + step == 1) return og_store_where_##name(data + offset, value, mask);     \
        }                                                                                         \
        for (int j = 0; j < OG_LANES; j++)                                                        \
            if (mask[j] && og_within(offset + j * stride, size))                                  \
                data[j * step + offset + j * stride] = value[j];                                  \
    }

/* For lanes that lie side by side, in an array that may have 16-bit floats (see opgen_halves.h). */
#if OG_WITH_HALVES
OG_OUTLINE og_float32 og_at_an_end_as(int is_half, int type, const float *data, int64_t offset,
                                      int64_t size, int lanes) {
    return OG_LANEWISE(float32, j < lanes && og_within(offset + j, size)
                                    ? og_one_as(is_half, type, data, offset + j) : 0);
}

OG_INLINE og_float32 og_guarded_as(int is_half, int type, const float *data, int64_t offset,
                                   int64_t size, int lanes) {
    if (OG_LIKELY(og_all_within(offset, 1, size, lanes)))
        return og_load_as(is_half, type, data, offset, lanes);
    return og_at_an_end_as(is_half, type, data, offset, size, lanes);
}

OG_INLINE void og_store_as(int is_half, int type, float *data, int64_t offset, og_float32 value,
                           int lanes) {
    if (OG_LIKELY(is_half)) og_store_half(type, (uint16_t *)data + offset, value, lanes);
    else og_store_float32(data + offset, value, lanes);
}
#endif

/* The same for any offsets. If those have 32 bits, the size fits in that too. */
#define OG_SCATTERED(name, T, index)                                                              \
    OG_OUTLINE og_##name og_gather_some_##name##_##index(const T *data, int64_t step,             \
                                                         og_##index offsets, og_bool is_read) {   \
        return OG_LANEWISE(name, is_read[j] ? data[j * step + offsets[j]] : 0);                   \
    }                                                                                             \
    OG_INLINE og_##name og_gather_##name##_##index(const T *data, int64_t step, og_##index offsets, \
                                                   int64_t size, int lanes, int is_proved) {      \
        if (!is_proved || lanes < OG_LANES) {                                                     \
            const og_bool is_read = og_active(lanes) & OG_ARE_WITHIN(index, offsets, size);       \
            if (OG_UNLIKELY(og_any(~is_read)))                                                    \
                return og_gather_some_##name##_##index(data, step, offsets, is_read);             \
        }                                                                                         \
        return OG_WRITTEN_OUT(name, data[j * step + offsets[j]]);                                 \
    }                                                                                             \
    OG_INLINE void og_scatter_##name##_##index(T *data, int64_t step, og_##index offsets,         \
                                               int64_t size, og_##name value, og_bool mask, int adds) { \
        T spare = 0; /* takes what the other lanes store, which is quicker than a branch */       \
        mask &= OG_ARE_WITHIN(index, offsets, size);                                              \
        __asm__("" : : "r"(data), "r"(&spare) : "memory"); /* the addresses may lead to either */ \
        OG_SCATTER_BY_##index(T)                                                                  \
    }
#define OG_ARE_WITHIN(index, offsets, size) OG_TEST((og_u##index)(offsets) < (u##index##_t)(size))
#define OG_PUT_EACH(T, address)                                                                   \
    OG_UNROLLED for (int j = 0; j < OG_LANES; j++) {                                              \
        T *place = (T *)(uintptr_t)(address);                                                     \
        *place = adds ? *place + value[j] : value[j];                                             \
    }
#define OG_SCATTER_BY_int64(T)                                                                    \
    og_uint64 addresses = (og_uint64)(offsets + OG_COUNTING(int64) * step) * sizeof(T);           \
    addresses = og_where_uint64(mask, addresses + (uintptr_t)data, og_splat_uint64((uintptr_t)&spare)); \
    OG_PUT_EACH(T, addresses[j])
/* No vector could hold the addresses of so many lanes. */
#define OG_SCATTER_BY_int32(T)                                                                    \
    if (!og_any(~mask)) OG_PUT_EACH(T, data + j * step + offsets[j])                              \
    else OG_PUT_EACH(T, OG_WITHOUT_JUMP(mask[j], (intptr_t)OG_MOVED(T, data, j * step + offsets[j]), \
                                        (intptr_t)&spare))

/* Like the stores of OG_ACCESS, but they add. All lanes may then have the same place. */
#define OG_ADDING(name, T)                                                                        \
    OG_INLINE og_##name og_lane_sum_##name##_join(og_##name a, og_##name b) { return a + b; }     \
    OG_INLINE T og_lane_sum_##name(og_##name a, og_bool mask) {                                   \
        a = og_where_##name(mask, a, og_splat_##name(0));                                         \
        OG_FOLD_LANES(og_lane_sum_##name, OG_SWAPPED, name)                                       \
        return a[0];                                                                              \
    }                                                                                             \
    OG_INLINE void og_add_##name(T *to, int64_t stride, og_##name value, int lanes) {             \
        if (stride == 0) *to += og_lane_sum_##name(value, og_active(lanes));                      \
        else og_put_##name(to, stride, og_strided_##name(to, stride, lanes) + value, lanes);      \
    }                                                                                             \
    OG_OUTLINE void og_add_some_##name(T *data, int64_t step, int64_t offset, int64_t stride,     \
                                       int64_t size, og_##name value, og_bool mask) {             \
        const int is_inside = og_all_within(offset, stride, size, OG_LANES);                      \
        if (is_inside && !og_any(~mask)) return og_add_##name(data + offset, stride + step, value, OG_LANES); \
        for (int j = 0; j < OG_LANES; j++)                                                        \
            if (mask[j] && og_within(offset + j * stride, size))                                  \
                data[j * step + offset + j * stride] += value[j];                                 \
    }                                                                                             \
    OG_INLINE void og_add_where_##name(T *data, int64_t step, int64_t offset, int64_t stride,     \
                                       int64_t size, og_##name value, og_bool mask) {             \
        const int is_row = __builtin_constant_p(stride + step) && stride == 1 && !step;           \
        if (is_row && OG_LIKELY(!og_any(~mask) && og_all_within(offset, 1, size, OG_LANES)))      \
            og_add_##name(data + offset, 1, value, OG_LANES);                                     \
        else og_add_some_##name(data, step, offset, stride, size, value, mask);                   \
    }

#endif
