/* Turns the elements of arrays into *lines*: vectors with one row, or one slice, in each lane.
 *
 * A kernel does that for a panel (see scheduling/panels.py), and where it has a slice in each lane.
 */
#ifndef OPGEN_TRANSPOSED_H
#define OPGEN_TRANSPOSED_H

/* A window holds up to 64 neighbouring elements of each lane's slice, from `first` on. One for
 * reading has all of them. One for writing has those of `held`, which are still to be stored. */
#define OG_WINDOW 64
#define OG_NO_WINDOW (INT64_MIN / 2)

/* AVX2 cannot shuffle two vectors at once. But if slices have an odd size, the elements of one line
 * all lie at different places of their vectors, so blends and one shuffle will do. OG_LANE_AT says
 * which lane's element lies at each place: an odd number is its own inverse modulo 8. */
#define OG_BLENDS(size) (OG_BYTES == 32 && (size) % 2 && (size) > 3)
#define OG_LANE_AT(name, at, size) \
    ((OG_COUNTING(name) - OG_SMALL(name, at)) * OG_SMALL(name, size) & (OG_LANES - 1))

#define OG_TRANSPOSED(name, T)                                                                    \
    void og_lines_of_##name(T *, int64_t, const T *, int64_t, int64_t, int) OG_SHARED(og_lines_of_##name); \
    void og_put_lines_##name(T *, int64_t, const T *, uint64_t, int, int, int) OG_SHARED(og_put_lines_##name); \
    void og_pack_##name(T *, int64_t, const T *, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t) \
        OG_SHARED(og_pack_##name);                                                                \
    /* Short slices that lie back to back are whole vectors, in which each line is scattered. */  \
    OG_INLINE og_##name og_picked_##name(const T *vectors, int count, og_bits_##name source,      \
                                         og_bits_##name lane) {                                   \
        og_##name value = og_load_##name(vectors, OG_LANES);                                      \
        OG_UNROLLED for (int at = 1; at < count; at++) {                                          \
            const og_bits_##name is_new = source == OG_SMALL(name, at);                           \
            const og_bits_##name old = at == 1 ? lane : OG_COUNTING(name);                        \
            value = OG_SHUFFLED(name, value, og_load_##name(vectors + at * OG_LANES, OG_LANES),   \
                                (is_new & (lane + OG_LANES)) | (~is_new & old));                  \
        }                                                                                         \
        return value;                                                                             \
    }                                                                                             \
    OG_INLINE void og_unpack_##name(T *lines, int64_t pitch, const T *from, int size) {           \
        OG_UNROLLED for (int at = 0; at < size; at++) {                                           \
            const og_bits_##name place = OG_COUNTING(name) * OG_SMALL(name, size) + OG_SMALL(name, at); \
            og_bits_##name source = place, lane = place % OG_LANES;                               \
            if (OG_BLENDS(size)) {                                                                \
                source = OG_LANE_AT(name, at, size) * OG_SMALL(name, size) + OG_SMALL(name, at);  \
                lane = OG_COUNTING(name);                                                         \
            }                                                                                     \
            og_##name line = og_picked_##name(from, size, source / OG_LANES, lane);               \
            if (OG_BLENDS(size)) line = OG_SHUFFLED(name, line, line, place % OG_LANES);          \
            og_store_##name(lines + at * pitch, line, OG_LANES);                                  \
        }                                                                                         \
    }                                                                                             \
    OG_INLINE void og_repack_##name(T *to, const T *lines, int size, int adds, int streams) {     \
        og_##name turned[OG_MOST_PACKED];                                                         \
        OG_UNROLLED for (int at = 0; at < OG_BLENDS(size) * size; at++) {                         \
            const og_##name line = og_load_##name(lines + at * OG_LANES, OG_LANES);               \
            turned[at] = OG_SHUFFLED(name, line, line, OG_LANE_AT(name, at, size));               \
        }                                                                                         \
        OG_UNROLLED for (int at = 0; at < size; at++, to += OG_LANES) {                           \
            const og_bits_##name place = OG_COUNTING(name) + OG_SMALL(name, at * OG_LANES);       \
            const og_bits_##name count = OG_SMALL(name, size);                                    \
            const og_##name part = OG_BLENDS(size)                                                \
                ? og_picked_##name((const T *)turned, size, place % count, OG_COUNTING(name))     \
                : og_picked_##name(lines, size, place % count, place / count);                    \
            if (adds) og_store_##name(to, og_load_##name(to, OG_LANES) + part, OG_LANES);         \
            else og_stream_##name(to, part, OG_LANES, streams);                                   \
        }                                                                                         \
    }                                                                                             \
    OG_INLINE void og_interleave_##name(T *to, const og_##name *lines, int size, int lanes,       \
                                        int adds, int streams) {                                  \
        if (OG_IS_PACKED(T, size, size, lanes))                                                   \
            return og_repack_##name(to, (const T *)lines, size, adds, streams);                   \
        OG_UNROLLED for (int at = 0; at < size; at++)                                             \
            if (adds) og_add_##name(to + at, size, lines[at], lanes);                             \
            else og_put_##name(to + at, size, lines[at], lanes);                                  \
    }                                                                                             \
    typedef struct {                                                                              \
        og_##name lines[OG_SHORT];                                                                \
        T *to;                                                                                    \
        int64_t step;                                                                             \
        int held, adds;                                                                           \
    } og_row_##name;                                                                              \
                                                                                                  \
    /* The slow paths of these two work on a copy, so that `lines` can stay in registers. */      \
    OG_INLINE void og_load_slices_##name(T *lines, T *copy, const T *from, int64_t step,          \
                                         int64_t size, int lanes) {                               \
        if (!__builtin_constant_p(size)) return og_lines_of_##name(lines, OG_LANES, from, step, size, lanes); \
        if (OG_IS_PACKED(T, step, size, lanes)) {                                                 \
            og_fetch_slices(from, size * sizeof(T));                                              \
            return og_unpack_##name(lines, OG_LANES, from, size);                                 \
        }                                                                                         \
        og_lines_of_##name(copy, OG_LANES, from, step, size, lanes);                              \
        OG_COPY_LINES(name, lines, copy, size);                                                   \
    }                                                                                             \
    OG_INLINE void og_store_slices_##name(T *to, int64_t step, const T *lines, T *copy,           \
                                          int64_t size, int lanes, int adds, int streams) {       \
        const uint64_t all = size ? UINT64_MAX >> (64 - size) : 0;                                \
        if (!__builtin_constant_p(size)) return og_put_lines_##name(to, step, lines, all, lanes, adds, streams); \
        if (OG_IS_PACKED(T, step, size, lanes) && !adds) {                                        \
            if (!streams) og_fetch_slices(to, size * sizeof(T));                                  \
            return og_repack_##name(to, lines, size, 0, streams);                                 \
        }                                                                                         \
        OG_COPY_LINES(name, copy, lines, size);                                                   \
        og_put_lines_##name(to, step, copy, all, lanes, adds, streams);                           \
    }                                                                                             \
                                                                                                  \
    typedef struct {                                                                              \
        og_##name lines[OG_WINDOW];                                                               \
    } og_lines_##name;                                                                            \
    OG_INLINE void og_look_##name(og_window *window, og_lines_##name *own, const T *data,         \
                                  int64_t step, int64_t first, int64_t count, int is_down, int lanes) { \
        window->first = first, window->onward = is_down ? -OG_WINDOW : OG_WINDOW;                 \
        og_lines_of_##name((T *)own, OG_LANES, data + first, step, count, lanes);                 \
    }                                                                                             \
    OG_INLINE og_##name og_line_##name(og_window *window, og_lines_##name *own, const T *data,    \
                                       int64_t step, int64_t offset) {                            \
        OG_FETCH_WINDOW(T, window, data, step, offset);                                           \
        return own->lines[offset - window->first];                                                \
    }                                                                                             \
    OG_INLINE og_##name og_seen_##name(og_window *window, og_lines_##name *own, const T *data,    \
                                       int64_t step, int64_t offset, int64_t size, int lanes) {   \
        if (OG_UNLIKELY(!og_within(offset - window->first, OG_WINDOW))) {                         \
            const int64_t first = offset & -OG_WINDOW;                                            \
            const int64_t count = size - first < OG_WINDOW ? size - first : OG_WINDOW;            \
            og_look_##name(window, own, data, step, first, count, offset < window->first, lanes); \
        }                                                                                         \
        return og_line_##name(window, own, data, step, offset);                                   \
    }                                                                                             \
    /* One of the `count` lines that a stretch of steps sets, from the window's first on. */      \
    OG_INLINE void og_set_line_##name(og_window *window, og_lines_##name *own, T *data, int64_t step, \
                                      int64_t offset, og_##name value, int64_t count, int adds) { \
        if (!window->streams) OG_FETCH_WINDOW(T, window, data, step, offset);                     \
        own->lines[offset - window->first] = value;                                               \
        window->held = UINT64_MAX >> (OG_WINDOW - count), window->adds = adds;                    \
    }                                                                                             \
    OG_INLINE void og_flush_##name(og_window *window, og_lines_##name *own, T *data, int64_t step, \
                                   int lanes) {                                                   \
        if (window->held)                                                                         \
            og_put_lines_##name(data + window->first, step, (T *)own, window->held, lanes,  \
                                window->adds, window->streams);                                   \
        window->held = 0;                                                                         \
    }                                                                                             \
    /* Two additions to one element are not summed first, since that would round differently. */  \
    OG_INLINE void og_hold_##name(og_window *window, og_lines_##name *own, T *data, int64_t step, \
                                  int64_t offset, og_##name value, int lanes, int adds) {         \
        const uint64_t bit = UINT64_C(1) << (offset & (OG_WINDOW - 1));                           \
        if (OG_UNLIKELY(window->first != (offset & -OG_WINDOW) || window->adds != adds ||         \
                        (adds && window->held & bit))) {                                          \
            og_flush_##name(window, own, data, step, lanes);                                      \
            window->first = offset & -OG_WINDOW, window->adds = adds;                             \
        }                                                                                         \
        if (!window->streams) OG_FETCH_WINDOW(T, window, data, step, offset);                     \
        own->lines[offset & (OG_WINDOW - 1)] = value, window->held |= bit;                        \
    }                                                                                             \
    OG_INLINE og_##name og_held_##name(og_window *window, og_lines_##name *own, T *data,          \
                                       int64_t step, int64_t offset, int lanes) {                 \
        const uint64_t at = offset - window->first;                                               \
        if (at < OG_WINDOW && window->held >> at & 1) {                                           \
            if (!window->adds) return own->lines[at];                                             \
            og_flush_##name(window, own, data, step, lanes);                                      \
        }                                                                                         \
        return og_strided_##name(data + offset, step, lanes);                                     \
    }

/* The three large functions are compiled once for a package, since each takes long. */
#define OG_SHARED(function) \
    __asm__(OG_TEXT(__USER_LABEL_PREFIX__) #function "_" OG_TEXT(OG_WIDEST) "_" OG_TEXT(OG_ISA))
#define OG_TEXT(word) OG_TEXT_(word)
#define OG_TEXT_(word) #word
#define OG_TRANSPOSING(name, T)                                                                   \
    /* Swaps blocks down to 16 bytes, and then zips within those: one instruction each. */        \
    OG_INLINE void og_transpose_##name(og_##name *square) {                                       \
        enum { part = 16 / sizeof(T) < OG_LANES ? 16 / sizeof(T) : OG_LANES };                    \
        const og_bits_##name j = OG_COUNTING(name);                                               \
        OG_UNROLLED for (int half = OG_LANES / 2; half >= part; half /= 2) {                      \
            const og_bits_##name bit = OG_SMALL(name, half), other = ((j & bit) != 0) & OG_LANES; \
            OG_UNROLLED for (int at = 0; at < OG_LANES; at++) {                                   \
                if (at & half) continue;                                                          \
                const og_##name a = square[at], b = square[at + half];                            \
                square[at] = OG_SHUFFLED(name, a, b, (j & ~bit) | other);                         \
                square[at + half] = OG_SHUFFLED(name, a, b, j | bit | other);                     \
            }                                                                                     \
        }                                                                                         \
        const og_bits_##name zip = j - j % part + j % part / 2 + j % 2 * OG_LANES;                \
        OG_UNROLLED for (int round = 1; round < part; round *= 2) {                               \
            og_##name old[OG_LANES];                                                              \
            OG_UNROLLED for (int at = 0; at < OG_LANES; at++) old[at] = square[at];               \
            OG_UNROLLED for (int at = 0; at < OG_LANES; at++) {                                   \
                const int a = at - at % part + at % part / 2;                                     \
                square[at] = OG_SHUFFLED(name, old[a], old[a + part / 2],                         \
                                         zip + OG_SMALL(name, at % 2 * part / 2));                \
            }                                                                                     \
        }                                                                                         \
    }                                                                                             \
    OG_INLINE void og_turn_##name(T *to, int64_t pitch, const T *from, int64_t step) {            \
        og_##name square[OG_LANES];                                                               \
        OG_EACH(j, OG_LANES) square[j] = og_load_##name(from + j * step, OG_LANES);               \
        og_transpose_##name(square);                                                              \
        OG_EACH(j, OG_LANES) og_store_##name(to + j * pitch, square[j], OG_LANES);                \
    }                                                                                             \
    /* Makes `count` lines, `pitch` elements apart. Idle lanes repeat the first. */               \
    void og_lines_of_##name(T *lines, int64_t pitch, const T *from, int64_t step,      \
                                       int64_t count, int lanes) {                                \
        og_fetch_slices(from, step * sizeof(T));                                                  \
        if (OG_IS_PACKED(T, step, count, lanes))                                                  \
            OG_FOR_SHORTEST(count, og_unpack_##name(lines, pitch, from, size))                    \
        if (pitch == OG_LANES && lanes == OG_LANES)                                               \
            for (; count >= OG_LANES; count -= OG_LANES, from += OG_LANES, lines += OG_LANES * OG_LANES) \
                og_turn_##name(lines, OG_LANES, from, step);                                      \
        og_##name square[OG_LANES];                                                               \
        for (; count > 0; count -= OG_LANES, from += OG_LANES, lines += OG_LANES * pitch) {       \
            if (count < 3 || step == 0 || lanes < OG_LANES || (count < OG_LANES && !OG_HAS_MASKS(T))) { \
                for (int at = 0; at < count && at < OG_LANES; at++)                               \
                    og_store_##name(lines + at * pitch, og_strided_##name(from + at, step, lanes), OG_LANES); \
                continue;                                                                         \
            }                                                                                     \
            const og_bool mask = og_first_lanes(count < OG_LANES ? count : OG_LANES);             \
            OG_UNROLLED for (int j = 0; j < OG_LANES; j++)                                        \
                square[j] = OG_HAS_MASKS(T) ? og_load_where_##name(from + j * step, mask)         \
                                            : og_load_##name(from + j * step, OG_LANES);          \
            og_transpose_##name(square);                                                          \
            OG_UNROLLED for (int at = 0; at < OG_LANES; at++)                                     \
                if (at < count) og_store_##name(lines + at * pitch, square[at], OG_LANES);        \
        }                                                                                         \
    }                                                                                             \
    /* Stores or adds those of 64 lines that are `held`. */                                       \
    void og_put_lines_##name(T *to, int64_t step, const T *lines, uint64_t held,       \
                                        int lanes, int adds, int streams) {                       \
        if (!streams) og_fetch_slices(to, step * sizeof(T));                                      \
        if (OG_IS_PACKED(T, step, __builtin_ctzll(~held | 1024), lanes) && !(held >> step))       \
            OG_FOR_SHORTEST(step, og_repack_##name(to, lines, size, adds, streams))               \
        if (!~held && lanes == OG_LANES && !adds) {                                               \
            OG_ALIGNED T rows[OG_LANES][OG_WINDOW];                                               \
            for (int at = 0; at < OG_WINDOW; at += OG_LANES)                                      \
                og_turn_##name(rows[0] + at, OG_WINDOW, lines + at * OG_LANES, OG_LANES);         \
            for (int j = 0; j < OG_LANES; j++)                                                    \
                OG_UNROLLED for (int at = 0; at < OG_WINDOW; at += OG_LANES)                      \
                    og_stream_##name(to + j * step + at, og_load_##name(rows[j] + at, OG_LANES), OG_LANES, streams); \
            return;                                                                               \
        }                                                                                         \
        og_##name square[OG_LANES];                                                               \
        while (held) {                                                                            \
            const int at = __builtin_ctzll(held), run = __builtin_ctzll(~(held >> at) | 1 << OG_LANES); \
            const int is_turned = lanes == OG_LANES && (step >= run || step <= -run) &&           \
                                  (run == OG_LANES || (run > 2 && OG_HAS_MASKS(T)));              \
            held &= ~(((UINT64_C(1) << (is_turned ? run : 1)) - 1) << at);                        \
            if (!is_turned) {                                                                     \
                const og_##name line = og_load_##name(lines + at * OG_LANES, OG_LANES);           \
                if (adds) og_add_##name(to + at, step, line, lanes);                              \
                else og_put_##name(to + at, step, line, lanes);                                   \
                continue;                                                                         \
            }                                                                                     \
            OG_UNROLLED for (int k = 0; k < OG_LANES; k++)                                        \
                square[k] = og_load_##name(lines + (at + (k < run ? k : 0)) * OG_LANES, OG_LANES); \
            og_transpose_##name(square);                                                          \
            if (adds) OG_UNROLLED for (int j = 0; j < OG_LANES; j++)                              \
                square[j] += og_load_##name(to + at + j * step, run);                             \
            OG_UNROLLED for (int j = 0; j < OG_LANES; j++)                                        \
                og_stream_##name(to + at + j * step, square[j], run, streams && !adds);           \
        }                                                                                         \
    }                                                                                             \
    /* Sets `to[row * pitch + j]` to `data[first + row * row_step + j * step]`, or to 0 where that \
     * is out of range. */                                                                        \
    void og_pack_##name(T *to, int64_t pitch, const T *data, int64_t size, int64_t first, \
                                   int64_t rows, int64_t row_step, int64_t count, int64_t step) { \
        const int64_t last = first + (rows - 1) * row_step, reach = (count - 1) * step;           \
        const int is_inside = og_within(first, size) && og_within(first + reach, size) &&         \
                              og_within(last, size) && og_within(last + reach, size);             \
        if (is_inside && step == 1)                                                               \
            for (int64_t row = 0; row < rows; row++)                                              \
                memcpy(to + row * pitch, data + first + row * row_step, count * sizeof(T));       \
        else if (is_inside && (row_step == 1 || rows == 1))                                       \
            for (int64_t j = 0; j < count; j += OG_LANES)                                         \
                og_lines_of_##name(to + j, pitch, data + first + j * step, step, rows,            \
                                   count - j < OG_LANES ? count - j : OG_LANES);                  \
        else                                                                                      \
            for (int64_t row = 0; row < rows; row++)                                              \
                for (int64_t j = 0, at = first + row * row_step; j < count; j++, at += step)      \
                    to[row * pitch + j] = og_within(at, size) ? data[at] : 0;                     \
    }

typedef struct {
    int64_t first;
    int64_t onward; /* from there to what it prefetches: the next window, or one to write */
    uint64_t held;
    int adds, streams;
} og_window;

/* Each step prefetches one line of a window, since the processor follows only a few rows by itself.
 * A function of nothing but prefetches would not do: GCC drops its calls. */
#define OG_FETCH_WINDOW(T, window, data, step, offset)                                          \
    __builtin_prefetch(OG_MOVED(T, data, (window)->onward + ((offset) & (OG_LANES - 1)) * (step) + \
                                             ((offset) & -OG_LANES)), 0, 2)

/* Runs the statements for stretches of a loop, from `block` up to `end`, that each fit a window. */
#define OG_IN_WINDOWS(first, last, is_reversed, ...)                                      \
    for (int64_t low = (first), high = (last); low < high;) {                             \
        const int64_t start = ((is_reversed) ? high - 1 : low) & -OG_WINDOW;              \
        const int64_t block = start < low ? low : start;                                  \
        const int64_t end = high - start < OG_WINDOW ? high : start + OG_WINDOW;          \
        __VA_ARGS__                                                                       \
        if (is_reversed) high = block;                                                    \
        else low = end;                                                                   \
        fuel -= OG_WINDOW;                                                                \
        OG_STEP                                                                           \
    }

/* Prefetches later slices, if they are short. Transposing them otherwise waits for memory. */
OG_INLINE void og_fetch_slices(const void *data, int64_t step) {
    if (step > 256) return;
    for (int64_t at = 0; at < step * OG_LANES; at += 64)
        __builtin_prefetch(OG_MOVED(char, data, 4096 + at));
}

#define OG_MOST_PACKED 9
/* Places are counted in integers of the type's own width, which bytes would overflow. */
#define OG_IS_PACKED(T, step, size, lanes) \
    (sizeof(T) > 1 && (size) <= OG_MOST_PACKED && (step) == (size) && (lanes) == OG_LANES)
#define OG_FOR_SHORTEST(count, action)                   \
    switch (OG_BYTES > 16 ? (count) : 0) {               \
    case 2: { enum { size = 2 }; return action; }        \
    case 3: { enum { size = 3 }; return action; }        \
    case 4: { enum { size = 4 }; return action; }        \
    }
#define OG_COPY_LINES(name, to, from, count)        \
    OG_UNROLLED for (int at = 0; at < (count); at++) \
        og_store_##name(to + at * OG_LANES, og_load_##name(from + at * OG_LANES, OG_LANES), OG_LANES)

/* A loop of fewer than OG_SHORT steps, with a row in each lane, holds its lines until it ends. */
#define OG_SHORT 8
#define OG_HOLD_IN_ROW(row, at, place, stride, value, is_added) \
    row.lines[at] = value, row.held |= 1 << (at), row.to = place, row.step = stride, row.adds = is_added
/* `size` is its length if that is a constant, and else 0. */
#define OG_STORE_ROW(name, row, size, streams)                                                 \
    if (size && OG_IS_PACKED(*row.to, row.step, size, lanes) && row.held == (1 << size) - 1)   \
        og_repack_##name(row.to, (void *)row.lines, size + !size, row.adds, streams);          \
    else if (row.held) {                                                                       \
        og_##name copy[OG_SHORT]; /* so that the lines of a known size can stay in registers */  \
        OG_UNROLLED for (int at = 0; at < size; at++) copy[at] = row.lines[at];                \
        og_put_lines_##name(row.to, row.step, (void *)(size ? copy : row.lines), row.held, lanes, row.adds, 0); \
    }

/* For a few vectors, GCC makes of memset an instruction that is slow to start. */
#define OG_CLEAR_VECTORS(name, data, count)                          \
    if (__builtin_constant_p(count) && (count) <= 16)                \
        OG_EACH(at, count) og_store_##name(data + at * OG_LANES, (og_##name){0}, OG_LANES); \
    else memset(data, 0, (count) * sizeof(og_##name))

/* A panel's rows are an odd number of cache lines apart, so that they do not compete there. */
#define OG_LINE (64 / OG_WIDEST)
#define OG_PITCH(count) (((count) + OG_LINE - 1) / OG_LINE * OG_LINE | OG_LINE)
/* Whether to copy rows that are contiguous already: they are read often, and do not overlap. */
#define OG_IS_WORTH_A_COPY(repeats, rows, count, size)                           \
    (OG_BYTES > 16 && (repeats) >= 24 && (rows) >= 8 && (count) >= 2 * OG_LANES && \
     (double)(rows) * (count) <= (size) && (size) <= 1 << 24)
/* How much of a panel's width a loop takes at once, so that this part stays in the L2 cache. */
#define OG_BAND(T, rows) \
    ((((OG_BYTES * 4096) / (int64_t)sizeof(T) / ((rows) > 0 ? (rows) : 1) - 1) | (4 * OG_LANES - 1)) + 1 ?: 4 * OG_LANES)

#endif
