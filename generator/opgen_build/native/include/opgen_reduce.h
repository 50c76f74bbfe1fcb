/* Reductions along a row.
 *
 * A sweep walks a row in blocks. Each block has a fresh accumulator, which is
 * then merged into the row's. That keeps sums accurate, and lets the processor
 * overlap the blocks. Every reduction has the same four steps:
 *
 *     og_sum_float32 total = og_sum_float32_start();
 *     og_float32 part = og_sum_float32_identity();                 for each block
 *     part = og_sum_float32_add(part, value, lanes);               for each vector
 *     og_sum_float32_merge(&total, part);
 *     float result = og_sum_float32_finish(total);
 */
#ifndef OPGEN_REDUCE_H
#define OPGEN_REDUCE_H

#define OG_BLOCK (16 * OG_LANES)

#define OG_ACCUMULATOR(op, name, identity, combine)                                            \
    OG_INLINE og_##name og_##op##_##name##_identity(void) { return og_splat_##name(identity); } \
    OG_INLINE og_##name og_##op##_##name##_add(og_##name a, og_##name b, int lanes) {          \
        if (lanes < OG_LANES)                                                                  \
            b = og_where_##name(og_first_lanes(lanes), b, og_splat_##name(identity));          \
        return combine;                                                                        \
    }

/* `combine` joins the vectors a and b; `join` joins two of their lanes. */
#define OG_REDUCTION(op, name, T, identity, combine, join)                                     \
    OG_ACCUMULATOR(op, name, identity, combine)                                                \
    typedef og_##name og_##op##_##name;                                                        \
    OG_INLINE og_##name og_##op##_##name##_start(void) { return og_splat_##name(identity); }   \
    OG_INLINE void og_##op##_##name##_merge(og_##name *total, og_##name part) {                \
        *total = og_##op##_##name##_add(*total, part, OG_LANES);                               \
    }                                                                                          \
    OG_INLINE T og_##op##_##name##_finish(og_##name total) {                                   \
        T a = total[0];                                                                        \
        for (int j = 1; j < OG_LANES; j++) {                                                   \
            T b = total[j];                                                                    \
            a = join;                                                                          \
        }                                                                                      \
        return a;                                                                              \
    }

#define OG_EXTREMES(name, T, lowest, highest)                                                 \
    OG_REDUCTION(max, name, T, lowest, og_maximum_##name(a, b), a > b || a != a ? a : b)      \
    OG_REDUCTION(min, name, T, highest, og_minimum_##name(a, b), a < b || a != a ? a : b)

/* A lane of all ones is a NaN, and no comparison replaces it. This form has the shortest
 * chain of instructions from one step to the next. */
#define OG_FLOAT_EXTREME(op, name, T, identity, beats)                                        \
    OG_REDUCTION(op, name, T, identity,                                                       \
                 (og_##name)((og_bits_##name)OG_LANEWISE(name, b[j] beats a[j] ? b[j] : a[j]) | \
                             (og_bits_##name)(b != b)),                                       \
                 b != b || b beats a ? b : a)

/* Compensated: `lost` collects what each merge rounds away. */
#define OG_FLOAT_SUM(name, T)                                                          \
    OG_ACCUMULATOR(sum, name, 0, a + b)                                                \
    typedef struct { og_##name sum, lost; } og_sum_##name;                             \
    OG_INLINE og_sum_##name og_sum_##name##_start(void) { return (og_sum_##name){0}; } \
    OG_INLINE void og_sum_##name##_merge(og_sum_##name *total, og_##name part) {       \
        og_##name sum = total->sum + part, added = sum - total->sum;                   \
        total->lost += (total->sum - (sum - added)) + (part - added);                  \
        total->sum = sum;                                                              \
    }                                                                                  \
    OG_INLINE T og_sum_##name##_finish(og_sum_##name total) {                          \
        /* Beside an infinite sum, the correction is NaN. */                           \
        og_##name lanes = og_where_##name(OG_TEST(total.lost == total.lost),           \
                                          total.sum + total.lost, total.sum);          \
        double sum = lanes[0];                                                         \
        for (int j = 1; j < OG_LANES; j++) sum += lanes[j];                            \
        return (T)sum;                                                                 \
    }

OG_REDUCTION(max, bool, uint8_t, 0, a | b, (a | b) & 1)
OG_REDUCTION(min, bool, uint8_t, 1, a & b, a & b & 1)
OG_EXTREMES(int8, int8_t, INT8_MIN, INT8_MAX)
OG_EXTREMES(int16, int16_t, INT16_MIN, INT16_MAX)
OG_EXTREMES(int32, int32_t, INT32_MIN, INT32_MAX)
OG_EXTREMES(uint8, uint8_t, 0, UINT8_MAX)
OG_EXTREMES(uint16, uint16_t, 0, UINT16_MAX)
OG_EXTREMES(uint32, uint32_t, 0, UINT32_MAX)
OG_FLOAT_EXTREME(max, float32, float, -INFINITY, >)
OG_FLOAT_EXTREME(min, float32, float, INFINITY, <)
OG_FLOAT_SUM(float32, float)
OG_REDUCTION(prod, float32, float, 1, a * b, a * b)
#if OG_WIDEST == 8
OG_EXTREMES(int64, int64_t, INT64_MIN, INT64_MAX)
OG_EXTREMES(uint64, uint64_t, 0, UINT64_MAX)
OG_FLOAT_EXTREME(max, float64, double, -INFINITY, >)
OG_FLOAT_EXTREME(min, float64, double, INFINITY, <)
OG_FLOAT_SUM(float64, double)
OG_REDUCTION(prod, float64, double, 1, a * b, a * b)
OG_REDUCTION(sum, int64, int64_t, 0, a + b, a + b)
OG_REDUCTION(sum, uint64, uint64_t, 0, a + b, a + b)
OG_REDUCTION(prod, int64, int64_t, 1, a * b, a * b)
OG_REDUCTION(prod, uint64, uint64_t, 1, a * b, a * b)
#endif

#endif
