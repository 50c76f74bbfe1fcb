/* What a translated cython body calls: checks, and the operations on which C and Python differ.
 *
 * A function that takes a `place`, the text of its operation, may raise. It then returns the value
 * that templates/native.pyx.j2 declares for it.
 */
#ifndef OPGEN_BODY_H
#define OPGEN_BODY_H

#include <Python.h>

#include "opgen_kernel.h"
#include "opgen_scalar.h"

#define OG_HELPER static inline __attribute__((always_inline, unused))
#define OG_RARELY(condition) __builtin_expect(!!(condition), 0)
/* The result that signals an exception. Cython takes the GIL to check whenever it sees this value,
 * so it is one that hardly occurs. */
#define OG_RAISED INT64_C(0x7FFFFFFFFFFFFFF5)
#define OG_RAISE(kind, ...) (og_raise(PyExc_##kind, __VA_ARGS__), OG_RAISED)

typedef __int128 og_wide;

__attribute__((cold, noinline, unused)) static void og_raise(PyObject *kind, const char *text, ...) {
    va_list values;
    va_start(values, text);
    PyGILState_STATE state = PyGILState_Ensure();
    PyErr_FormatV(kind, text, values);
    PyGILState_Release(state);
    va_end(values);
}

#define og_body_store(target, value) (*(target) = (value), 0)
static inline const char *og_body_finish(int stores, ...) { return OG_DONE; }
OG_HELPER const char *og_body_fail(const char *text) { return text; }

/* Loops count their iterations, and ask the engine after this many whether the call goes on. */
#define OG_TURNS 65536
typedef struct {
    const og_tile *tile;
    int turns_left;
} og_pace;

OG_HELPER int og_body_must_stop(og_pace *pace, int turns) {
    if (!OG_RARELY((pace->turns_left -= turns) < 0)) return 0;
    pace->turns_left = OG_TURNS;
    return !pace->tile->goes_on(pace->tile->watch);
}

OG_HELPER int og_body_is_set(int is_set, const char *name) {
    if (OG_RARELY(!is_set)) OG_RAISE(UnboundLocalError, "'%s' is read before it has a value", name);
    return is_set != 0;
}

__attribute__((cold, noinline, unused)) static void og_bad_index(og_wide index, int64_t size,
                                                                 const char *place) {
    og_raise(PyExc_IndexError, "%s is out of bounds: the index is %s%llu, and the size %lld", place,
             index < 0 ? "-" : "", (unsigned long long)(index < 0 ? -index : index),
             (long long)size);
}

OG_HELPER int64_t og_body_index(int64_t index, int64_t size, int wraps, int may_be_end,
                                const char *place) {
    if (size < 0) __builtin_unreachable();
    if (!OG_RARELY(index < 0 || index >= size + may_be_end)) return index;
    if (wraps && index < 0 && index + size >= 0) return index + size;
    og_bad_index(index, size, place);
    return -1;
}

OG_HELPER int64_t og_body_wide_index(og_wide index, int64_t size, int wraps, int may_be_end,
                                     const char *place) {
    if (index == (int64_t)index) return og_body_index((int64_t)index, size, wraps, may_be_end, place);
    og_bad_index(index, size, place);
    return -1;
}

/* A bound of a slice with a step, as Python clips it. INT64_MIN stands for one that is left out. */
OG_HELPER int64_t og_clipped(int64_t bound, int is_stop, int64_t step, int64_t size) {
    int64_t lowest = step < 0 ? -1 : 0, highest = size + lowest;
    if (bound == INT64_MIN) return is_stop == (step < 0) ? lowest : highest;
    if (bound < 0) bound += size;
    return bound < lowest ? lowest : bound > highest ? highest : bound;
}

/* The bounds of the slice without a step that covers the same range. The steps then start from its
 * first item, or its last. */
OG_HELPER int64_t og_body_slice_start(int64_t start, int64_t stop, int64_t step, int64_t size) {
    return step < 0 ? og_clipped(stop, 1, step, size) + 1 : og_clipped(start, 0, step, size);
}

OG_HELPER int64_t og_body_slice_stop(int64_t start, int64_t stop, int64_t step, int64_t size) {
    return step < 0 ? og_clipped(start, 0, step, size) + 1 : og_clipped(stop, 1, step, size);
}

OG_HELPER uint64_t og_body_range_length(og_wide start, og_wide stop, og_wide step,
                                        const char *place) {
    if (OG_RARELY(step == 0)) return OG_RAISE(ValueError, "the step of %s is zero", place);
    og_wide distance = step > 0 ? stop - start : start - stop;
    if (distance <= 0) return 0;
    if (distance > UINT64_MAX) distance = UINT64_MAX; /* no loop gets that far */
    return ((uint64_t)distance - 1) / (uint64_t)(step > 0 ? step : -step) + 1;
}

#define og_body_round rint

__attribute__((cold, unused)) static int64_t og_no_integer(double value, const char *place) {
    if (value != value) return OG_RAISE(ValueError, "%s makes an integer of NaN", place);
    return OG_RAISE(OverflowError, "%s makes an integer of a float that is too large", place);
}

OG_HELPER int64_t og_body_int(double value, const char *place) {
    return OG_RARELY(!(value >= -0x1p63 && value < 0x1p63)) ? og_no_integer(value, place)
                                                            : (int64_t)value;
}

OG_HELPER uint64_t og_body_truncate(double value, const char *place) {
    if (OG_RARELY(value >= 0x1p63 && value < 0x1p64)) return (uint64_t)value;
    return og_body_int(value, place);
}

#define OG_OVERFLOW(place) \
    OG_RAISE(OverflowError, "%s does not fit in 64 bits; compute it with floats, or declare a "  \
                            "variable with cdef to let it wrap", place)
#define OG_EXACT(name, builtin)                                                   \
    OG_HELPER int64_t og_body_##name(int64_t a, int64_t b, const char *place) {   \
        int64_t result;                                                           \
        return OG_RARELY(builtin(a, b, &result)) ? OG_OVERFLOW(place) : result;   \
    }
OG_EXACT(add, __builtin_add_overflow)
OG_EXACT(subtract, __builtin_sub_overflow)
OG_EXACT(multiply, __builtin_mul_overflow)

#define og_body_floor_divide_int64 og_floor_divide_signed
#define og_body_floor_divide_uint64 og_floor_divide_unsigned
#define og_body_floor_divide_float32 og_floor_divide_float
#define og_body_floor_divide_float64 og_floor_divide_double
#define og_body_remainder_int64 og_remainder_signed
#define og_body_remainder_uint64 og_remainder_unsigned
#define og_body_remainder_float32 og_remainder_float
#define og_body_remainder_float64 og_remainder_double

OG_HELPER int64_t og_body_power(og_wide base, og_wide exponent, const char *place) {
    if (OG_RARELY(exponent < 0 && base != 1 && base != -1))
        return OG_RAISE(ValueError, "%s has integers and a negative exponent; make the base a "
                                    "float, as in 2.0 ** k", place);
    if (exponent == 2) return (uint64_t)base * (uint64_t)base;
    return og_whole_power((uint64_t)base, (uint64_t)exponent);
}

OG_HELPER int64_t og_body_exact_power(og_wide base, og_wide exponent, const char *place) {
    if (exponent < 0 || (base >= -1 && base <= 1)) return og_body_power(base, exponent, place);
    int64_t power = 1;
    for (; exponent; exponent--)
        if (OG_RARELY(__builtin_mul_overflow(power, base, &power))) return OG_OVERFLOW(place);
    return power;
}

#define OG_BACKWARDS(place) OG_RAISE(ValueError, "%s shifts by a negative count", place)

OG_HELPER int64_t og_body_left_shift(og_wide value, og_wide count, const char *place) {
    return OG_RARELY(count < 0) ? OG_BACKWARDS(place) : count < 64 ? (uint64_t)value << count : 0;
}

OG_HELPER int64_t og_body_right_shift(og_wide value, og_wide count, const char *place) {
    return OG_RARELY(count < 0) ? OG_BACKWARDS(place) : (int64_t)(value >> (count < 64 ? count : 64));
}

OG_HELPER int64_t og_body_exact_left_shift(og_wide value, og_wide count, const char *place) {
    if (OG_RARELY(count < 0)) return OG_BACKWARDS(place);
    og_wide shifted = value * ((og_wide)1 << (count < 64 ? count : 64));
    return OG_RARELY(shifted != (int64_t)shifted) ? OG_OVERFLOW(place) : (int64_t)shifted;
}

/* 128-bit operations, for a uint64 beside a negative number. Unless the result `is_exact`, only its
 * low bits count. */
#define OG_WIDE(name) \
    OG_HELPER og_wide og_body_wide_##name(og_wide a, og_wide b, int is_exact, const char *place)
#define OG_KEPT(value, is_negative, overflows) og_kept(value, is_negative, overflows, is_exact, place)

OG_HELPER og_wide og_kept(og_wide value, int is_negative, int overflows, int is_exact,
                          const char *place) {
    if (!OG_RARELY(is_negative)) return (uint64_t)value;
    if (!overflows && value >= -(og_wide)UINT64_MAX) return value;
    return is_exact ? (og_wide)OG_OVERFLOW(place) : (og_wide)(uint64_t)value;
}

OG_WIDE(add) { return OG_KEPT(a + b, a + b < 0, 0); }
OG_WIDE(subtract) { return OG_KEPT(a - b, a < b, 0); }
OG_WIDE(multiply) {
    if (!OG_RARELY((a < 0) != (b < 0))) return (uint64_t)a * (uint64_t)b;
    og_wide product;
    int overflows = __builtin_mul_overflow(a, b, &product);
    return OG_KEPT(product, a && b, overflows);
}
OG_WIDE(floor_divide) {
    if (a >= 0 && b >= 0) return og_floor_divide_unsigned((uint64_t)a, (uint64_t)b);
    return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
OG_WIDE(remainder) { return b == 0 ? 0 : a - og_body_wide_floor_divide(a, b, 0, place) * b; }
OG_WIDE(power) {
    og_wide power = (uint64_t)og_body_power(a < 0 ? -a : a, b, place);
    if (a >= 0 || b % 2 == 0 || (b < 0 && a != -1)) return power;
    return OG_KEPT(-power, 1, pow(-(double)a, (double)b) >= 0x1p64);
}
OG_WIDE(left_shift) {
    if (OG_RARELY(b < 0)) return OG_BACKWARDS(place);
    return og_body_wide_multiply(a, (og_wide)1 << (b < 64 ? b : 64), is_exact, place);
}
OG_WIDE(right_shift) { return OG_RARELY(b < 0) ? OG_BACKWARDS(place) : a >> (b < 65 ? b : 65); }
OG_HELPER og_wide og_body_invert_int128(og_wide a) { return (uint64_t)~a; }

#define OG_ORDERED(name, T, magnitude)                                                   \
    OG_HELPER T og_body_max_##name(T a, T b) { return (b > a) | (b != b) ? b : a; }      \
    OG_HELPER T og_body_min_##name(T a, T b) { return (b < a) | (b != b) ? b : a; }      \
    OG_HELPER T og_body_abs_##name(T a) { return magnitude; }
OG_ORDERED(int64, int64_t, a < 0 ? -a : a)
OG_ORDERED(uint64, uint64_t, a)
OG_ORDERED(int128, og_wide, a < 0 ? -a : a)
OG_ORDERED(float32, float, fabsf(a))
OG_ORDERED(float64, double, fabs(a))
OG_ORDERED(float128, long double, fabsl(a))
#define og_body_abs_complex64 __builtin_cabsf
#define og_body_abs_complex128 __builtin_cabs
#define og_body_abs_complex256 __builtin_cabsl

#endif
