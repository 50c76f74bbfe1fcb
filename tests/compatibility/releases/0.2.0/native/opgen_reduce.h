/* Reductions along a row.
 *
 * A sweep walks a row in blocks. Each block has a fresh accumulator, which is
 * then merged into the row's. That keeps sums accurate, and lets the processor
 * overlap the blocks. Every reduction has the same steps:
 *
 *     og_sum_float32 total = og_sum_float32_start();
 *     og_sum_float32_part part = og_sum_float32_identity();        for each block
 *     part = og_sum_float32_add(part, value, lanes);               for each vector
 *     og_sum_float32_merge(&total, part);                          unless it is the only block
 *     og_sum_float32_finish(tile, &result, og_sum_float32_lanes(total));
 *
 * A formula's sweep finishes a vector of rows at once, since that is most of a short row's work.
 * A sweep by columns reduces a block of rows at once, one to a lane. It keeps a
 * line of vectors for each lane of the sweep above, and so rounds as that does.
 */
#ifndef OPGEN_REDUCE_H
#define OPGEN_REDUCE_H

#define OG_PADDED(name, b, lanes, identity) \
    (lanes < OG_LANES ? og_where_##name(og_first_lanes(lanes), b, og_splat_##name(identity)) : b)

/* Joins each lane of the part `a` with all the others. */
#define OG_FOLD_LANES(r, SWAPPED, name) \
    OG_FOLD(r, SWAPPED, name, 8) OG_FOLD(r, SWAPPED, name, 4) \
    OG_FOLD(r, SWAPPED, name, 2) OG_FOLD(r, SWAPPED, name, 1)
#define OG_FOLD(r, SWAPPED, name, half) \
    if (half < OG_LANES) a = r##_join(a, SWAPPED(name, a, half % OG_LANES));

#define OG_FINISH_EACH(r) \
    { for (int at = 0; at < rows; at++) r##_finish(tile, results + at, parts[at]); return; }

/* A reduction whose part is one vector. `take` adds the elements b to the part a, and `combine`
 * joins two parts. */
#define OG_ACCUMULATOR(r, name, T, identity, take, combine)                           \
    typedef og_##name r##_part;                                                       \
    OG_INLINE r##_part r##_identity(void) { return og_splat_##name(identity); }       \
    OG_INLINE r##_part r##_join(r##_part a, r##_part b) { return combine; }           \
    OG_INLINE r##_part r##_add(r##_part a, og_##name b, int lanes) {                  \
        b = OG_PADDED(name, b, lanes, identity);                                      \
        return take;                                                                  \
    }                                                                                 \
    OG_INLINE og_##name r##_value(r##_part a) { return a; }                           \
    OG_INLINE void r##_finish(const og_tile *tile, T *result, r##_part a) {           \
        OG_FOLD_LANES(r, OG_SWAPPED, name)                                            \
        T lanes[OG_LANES];                                                            \
        og_store_##name(lanes, a, OG_LANES);                                          \
        *result = lanes[0];                                                           \
    }                                                                                 \
    /* Each step joins the halves of two vectors at once, in the order of r##_finish. */ \
    OG_OUTLINE void r##_finish_rows(const og_tile *tile, T *results, r##_part *parts, int rows) { \
        if (rows < OG_LANES) OG_FINISH_EACH(r)                                        \
        const og_bits_##name j = OG_COUNTING(name);                                   \
        r##_part own[OG_LANES];                                                       \
        OG_UNROLLED for (int half = OG_LANES / 2; half; half /= 2) {                  \
            const og_bits_##name bit = OG_SMALL(name, half), other = ((j & bit) != 0) & OG_LANES; \
            OG_UNROLLED for (int at = 0; at < half; at++) {                           \
                const r##_part a = parts[at], b = parts[at + half];                   \
                own[at] = r##_join(OG_SHUFFLED(name, a, b, (j & ~bit) | other),       \
                                   OG_SHUFFLED(name, a, b, j | bit | other));         \
            }                                                                         \
            parts = own;                                                              \
        }                                                                             \
        og_store_##name(results, own[0], OG_LANES);                                   \
    }

#define OG_EACH_PART(columns, lines)           \
    for (int line = 0; line < (lines); line++) \
        for (int k = 0; k < (columns)->vectors; k++)

#define OG_COLUMNS(r, name, T)                                                                  \
    typedef struct {                                                                            \
        r##_part parts[OG_LANES][OG_BLOCK_VECTORS];                                             \
        r totals[OG_LANES][OG_BLOCK_VECTORS];                                                   \
        int rows, vectors, lines, merges;                                                       \
    } r##_columns;                                                                              \
    OG_OUTLINE void r##_start_columns(r##_columns *c, ptrdiff_t rows, ptrdiff_t length) {       \
        c->rows = (int)rows, c->vectors = (c->rows + OG_LANES - 1) / OG_LANES;                  \
        c->lines = length > OG_LANES ? OG_LANES : length ? (int)length : 1;                     \
        c->merges = length > OG_BLOCK;                                                          \
        const int lines = c->lines, merges = c->merges;                                         \
        for (int line = 0; line < lines; line++)                                                \
            for (int k = 0; k < OG_BLOCK_VECTORS; k++) c->parts[line][k] = r##_identity();      \
        if (merges) OG_EACH_PART(c, OG_LANES) c->totals[line][k] = r##_start();                 \
    }                                                                                           \
    OG_OUTLINE void r##_merge_columns(r##_columns *c) {                                         \
        OG_EACH_PART(c, OG_LANES) {                                                             \
            r##_merge(&c->totals[line][k], c->parts[line][k]);                                  \
            c->parts[line][k] = r##_identity();                                                 \
        }                                                                                       \
    }                                                                                           \
    OG_INLINE r##_part *r##_line(r##_columns *c, size_t position) {                             \
        if (position && position % OG_BLOCK == 0) r##_merge_columns(c);                         \
        return c->parts[position % OG_LANES];                                                   \
    }                                                                                           \
    OG_OUTLINE void r##_finish_columns(r##_columns *c, T *results) {                            \
        if (c->merges) {                                                                        \
            r##_merge_columns(c);                                                               \
            OG_EACH_PART(c, OG_LANES) c->parts[line][k] = r##_lanes(c->totals[line][k]);        \
        }                                                                                       \
        const int rows = c->rows;                                                               \
        for (int half = OG_LANES / 2, lines = c->lines; half; half /= 2) {                      \
            for (; lines > half; lines--) {                                                     \
                r##_part *low = c->parts[lines - 1 - half], *high = c->parts[lines - 1];        \
                OG_EACH_HELD(0, rows, low[k] = r##_join(low[k], high[k]);)                      \
            }                                                                                   \
        }                                                                                       \
        OG_EACH_VECTOR(0, rows, og_store_##name(results + i, r##_value(c->parts[0][k]), lanes);)\
    }

/* A reduction whose running total for the row has the type of a block's part. */
#define OG_PLAIN_TOTAL(r, name, T)                                                              \
    typedef r##_part r;                                                                         \
    OG_INLINE r r##_start(void) { return r##_identity(); }                                      \
    OG_INLINE void r##_merge(r *total, r##_part part) { *total = r##_join(*total, part); }      \
    OG_INLINE r##_part r##_lanes(r total) { return total; }                                     \
    OG_COLUMNS(r, name, T)

#define OG_PLAIN(r, name, T, identity, combine) \
    OG_ACCUMULATOR(r, name, T, identity, combine, combine) OG_PLAIN_TOTAL(r, name, T)

/* A compensated sum. `lost` collects what merges round away, and is NaN for an infinite sum. */
#define OG_COMPENSATED(r, name, T)                                                              \
    OG_ACCUMULATOR(r, name, T, 0, a + b, a + b)                                                 \
    typedef struct { og_##name sum, lost; } r;                                                  \
    OG_INLINE r r##_start(void) { return (r){0}; }                                              \
    OG_INLINE void r##_merge(r *total, og_##name part) {                                        \
        og_##name sum = total->sum + part, added = sum - total->sum;                            \
        total->lost += (total->sum - (sum - added)) + (part - added);                           \
        total->sum = sum;                                                                       \
    }                                                                                           \
    OG_INLINE og_##name r##_lanes(r total) {                                                    \
        og_bool finite = OG_TEST(total.lost == total.lost);                                     \
        return og_where_##name(finite, total.sum + total.lost, total.sum);                      \
    }                                                                                           \
    /* Merges many parts. Each becomes 0, or at last its total. */                              \
    OG_OUTLINE void r##_merge_each(r *totals, og_##name *parts, int count, int is_first, int is_last) { \
        for (int at = 0; at < count; at++) {                                                    \
            if (is_first) totals[at] = (r){parts[at]};                                          \
            else r##_merge(&totals[at], parts[at]);                                             \
            parts[at] = is_last ? r##_lanes(totals[at]) : r##_identity();                       \
        }                                                                                       \
    }                                                                                           \
    OG_COLUMNS(r, name, T)

/* A product of floats, as fraction * 2 ** exponent. A lane holds every few factors only, so their
 * plain product may leave the range where that of the row does not. Scaling by two is exact, and
 * changes no digit. `digits` counts the bits of the type's fraction, and `bias` is its exponent's. */
#define OG_SCALED(r, name, T, digits, bias)                                                     \
    typedef struct { og_##name fraction; og_bits_##name exponent; } r##_part;                   \
    OG_INLINE r##_part r##_identity(void) { return (r##_part){og_splat_##name(1), {0}}; }       \
    /* Its fraction lies between 1 and 2, unless the value is 0, infinite or NaN. */            \
    OG_INLINE r##_part r##_split(og_##name value) {                                             \
        const og_bits_##name one = (og_bits_##name)og_splat_##name(1);                          \
        const og_bits_##name field = (og_bits_##name)og_splat_##name(INFINITY);                 \
        og_bits_##name is_small = ((og_bits_##name)value & field) == 0;                         \
        value *= (og_##name)(one + ((is_small & digits) << digits));                            \
        og_bits_##name bits = (og_bits_##name)value, power = bits & field;                      \
        og_bits_##name excess = (power - one) & ~((power == 0) | (power == field));             \
        return (r##_part){(og_##name)(bits - excess), (excess >> digits) - (is_small & digits)};\
    }                                                                                           \
    OG_INLINE r##_part r##_join(r##_part a, r##_part b) {                                       \
        r##_part product = r##_split(a.fraction * b.fraction);                                  \
        product.exponent += a.exponent + b.exponent;                                            \
        return product;                                                                         \
    }                                                                                           \
    /* While the fraction stays far from the ends of the range, it needs no scaling. */         \
    OG_INLINE r##_part r##_add(r##_part a, og_##name b, int lanes) {                            \
        b = OG_PADDED(name, b, lanes, 1);                                                       \
        og_##name size = OG_ABS(name, a.fraction * b);                                          \
        if (__builtin_expect(og_any(~OG_TEST((size > 0x1p-60f) & (size < 0x1p60f))), 0))        \
            return r##_join(a, r##_split(b));                                                   \
        return (r##_part){a.fraction * b, a.exponent};                                          \
    }                                                                                           \
    /* Each factor takes half of the exponent, so that only the second can round. */            \
    OG_INLINE og_##name r##_value(r##_part a) {                                                 \
        a = r##_join(a, r##_identity());                                                        \
        const og_bits_##name most = (og_bits_##name){0} + bias;                                 \
        og_bits_##name is_high = a.exponent > 2 * most, is_low = a.exponent < 2 - 2 * most;     \
        og_bits_##name exponent = (a.exponent & ~(is_high | is_low)) | (is_high & 2 * most) |   \
                                  (is_low & (2 - 2 * most));                                    \
        og_##name half = (og_##name)(((exponent >> 1) + most) << digits);                       \
        og_##name rest = (og_##name)((exponent - (exponent >> 1) + most) << digits);            \
        return a.fraction * half * rest;                                                        \
    }                                                                                           \
    OG_INLINE void r##_finish(const og_tile *tile, T *result, r##_part a) {                     \
        OG_FOLD_LANES(r, OG_SWAPPED_PAIR, name)                                                 \
        if (tile->is_segment) *(og_scaled *)result = (og_scaled){a.fraction[0], a.exponent[0]}; \
        else *result = r##_value(a)[0];                                                         \
    }                                                                                           \
    OG_OUTLINE void r##_finish_rows(const og_tile *tile, T *results, r##_part *parts, int rows) \
        OG_FINISH_EACH(r)                                                                       \
    OG_PLAIN_TOTAL(r, name, T)
#define OG_SWAPPED_PAIR(name, a, bit) \
    (__typeof__(a)){OG_SWAPPED(name, a.fraction, bit), OG_SWAPPED(name, a.exponent, bit)}

/* max or min that keeps a NaN: it sets the lane to all ones, a NaN that no comparison replaces.
 * These forms have the shortest chains of instructions from one step to the next. */
#define OG_FLOAT_EXTREME(r, name, T, identity, better)                                           \
    OG_ACCUMULATOR(r, name, T, identity,                                                         \
                   (og_##name)((og_bits_##name)better(b, a) | (og_bits_##name)(b != b)),         \
                   (og_##name)((og_bits_##name)better(b, a) | (og_bits_##name)better(a, b)))     \
    OG_PLAIN_TOTAL(r, name, T)

/* A kernel file defines the reductions that it uses, as in OG_SUM_f(float32, float). */
#define OG_MAX_b(name, T) OG_PLAIN(og_max_##name, name, T, 0, a | b)
#define OG_MIN_b(name, T) OG_PLAIN(og_min_##name, name, T, 1, a & b)
#define OG_HIGHEST(T) ((T)(UINT64_MAX >> (64 - 8 * sizeof(T) + ((T)-1 < 0))))
#define OG_MAX_i(name, T) \
    OG_PLAIN(og_max_##name, name, T, (T)~OG_HIGHEST(T), og_maximum_##name(a, b))
#define OG_MIN_i(name, T) OG_PLAIN(og_min_##name, name, T, OG_HIGHEST(T), og_minimum_##name(a, b))
#define OG_SUM_i(name, T) OG_PLAIN(og_sum_##name, name, T, 0, a + b)
#define OG_PROD_i(name, T) OG_PLAIN(og_prod_##name, name, T, 1, a * b)
#define OG_MAX_f(name, T) OG_FLOAT_EXTREME(og_max_##name, name, T, -INFINITY, og_larger_##name)
#define OG_MIN_f(name, T) OG_FLOAT_EXTREME(og_min_##name, name, T, INFINITY, og_smaller_##name)
#define OG_SUM_f(name, T) OG_COMPENSATED(og_sum_##name, name, T)
#define OG_PROD_f(name, T) OG_SCALED_##name(name, T)
#define OG_SCALED_float32(name, T) OG_SCALED(og_prod_##name, name, T, 23, 127)
#define OG_SCALED_float64(name, T) OG_SCALED(og_prod_##name, name, T, 52, 1023)

#endif
