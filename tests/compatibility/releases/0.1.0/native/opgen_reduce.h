/* Reductions along a row.
 *
 * A sweep walks a row in blocks. Each block has a fresh accumulator, which is
 * then merged into the row's. That keeps sums accurate, and lets the processor
 * overlap the blocks. Every reduction has the same steps:
 *
 *     og_sum_float32 total = og_sum_float32_start();
 *     og_float32 part = og_sum_float32_identity();                 for each block
 *     part = og_sum_float32_add(part, value, lanes);               for each vector
 *     og_sum_float32_merge(&total, part);                          unless it is the only block
 *     float result = og_sum_float32_finish(og_sum_float32_lanes(total));
 *
 * A sweep by columns reduces a block of rows at once, one to a lane. It keeps a
 * line of vectors for each lane of the sweep above, and so rounds as that does.
 */
#ifndef OPGEN_REDUCE_H
#define OPGEN_REDUCE_H

/* `combine` joins the vectors a and b. */
#define OG_ACCUMULATOR(r, name, identity, combine)                                    \
    OG_INLINE og_##name r##_identity(void) { return og_splat_##name(identity); }      \
    OG_INLINE og_##name r##_add(og_##name a, og_##name b, int lanes) {                \
        if (lanes < OG_LANES)                                                         \
            b = og_where_##name(og_first_lanes(lanes), b, og_splat_##name(identity)); \
        return combine;                                                               \
    }

#define OG_FOLD(r, name, half) \
    if (half < OG_LANES) a = r##_add(a, OG_SWAPPED(name, a, half % OG_LANES), OG_LANES);

#define OG_EACH_PART(columns, lines)           \
    for (int line = 0; line < (lines); line++) \
        for (int k = 0; k < (columns)->vectors; k++)

#define OG_FINISH(r, name, T)                                                                   \
    OG_INLINE T r##_finish(og_##name a) {                                                       \
        OG_FOLD(r, name, 8) OG_FOLD(r, name, 4) OG_FOLD(r, name, 2) OG_FOLD(r, name, 1)         \
        T lanes[OG_LANES];                                                                      \
        og_store_##name(lanes, a, OG_LANES);                                                    \
        return lanes[0];                                                                        \
    }                                                                                           \
    typedef struct {                                                                            \
        og_##name parts[OG_LANES][OG_BLOCK_VECTORS];                                            \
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
    OG_INLINE og_##name *r##_part(r##_columns *c, size_t position) {                            \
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
                og_##name *low = c->parts[lines - 1 - half], *high = c->parts[lines - 1];       \
                OG_EACH_HELD(0, rows, low[k] = r##_add(low[k], high[k], OG_LANES);)             \
            }                                                                                   \
        }                                                                                       \
        OG_EACH_VECTOR(0, rows, og_store_##name(results + i, c->parts[0][k], lanes);)           \
    }

#define OG_PLAIN(r, name, T, identity, combine)                                                 \
    OG_ACCUMULATOR(r, name, identity, combine)                                                  \
    typedef og_##name r;                                                                        \
    OG_INLINE r r##_start(void) { return r##_identity(); }                                      \
    OG_INLINE void r##_merge(r *total, og_##name part) {                                        \
        *total = r##_add(*total, part, OG_LANES);                                               \
    }                                                                                           \
    OG_INLINE og_##name r##_lanes(r total) { return total; }                                    \
    OG_FINISH(r, name, T)

/* `lost` collects what each merge rounds away. Beside an infinite sum it is NaN. */
#define OG_COMPENSATED(r, name, T)                                                              \
    OG_ACCUMULATOR(r, name, 0, a + b)                                                           \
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
    OG_FINISH(r, name, T)

/* A lane of all ones is a NaN, and no comparison replaces it. This form has the shortest
 * chain of instructions from one step to the next. */
#define OG_FLOAT_EXTREME(name, beats)                                          \
    (og_##name)((og_bits_##name)OG_LANEWISE(name, b[j] beats a[j] ? b[j] : a[j]) | \
                (og_bits_##name)(b != b))

/* A kernel file defines the ones that it uses, as in OG_SUM_f(float32, float). */
#define OG_MAX_b(name, T) OG_PLAIN(og_max_##name, name, T, 0, a | b)
#define OG_MIN_b(name, T) OG_PLAIN(og_min_##name, name, T, 1, a & b)
#define OG_HIGHEST(T) ((T)(UINT64_MAX >> (64 - 8 * sizeof(T) + ((T)-1 < 0))))
#define OG_MAX_i(name, T) \
    OG_PLAIN(og_max_##name, name, T, (T)~OG_HIGHEST(T), og_maximum_##name(a, b))
#define OG_MIN_i(name, T) OG_PLAIN(og_min_##name, name, T, OG_HIGHEST(T), og_minimum_##name(a, b))
#define OG_SUM_i(name, T) OG_PLAIN(og_sum_##name, name, T, 0, a + b)
#define OG_PROD_i(name, T) OG_PLAIN(og_prod_##name, name, T, 1, a * b)
#define OG_MAX_f(name, T) OG_PLAIN(og_max_##name, name, T, -INFINITY, OG_FLOAT_EXTREME(name, >))
#define OG_MIN_f(name, T) OG_PLAIN(og_min_##name, name, T, INFINITY, OG_FLOAT_EXTREME(name, <))
#define OG_SUM_f(name, T) OG_COMPENSATED(og_sum_##name, name, T)
#define OG_PROD_f OG_PROD_i

#endif
