/* Scalar operations where C and NumPy disagree. None of them traps. */
#ifndef OPGEN_SCALAR_H
#define OPGEN_SCALAR_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline int64_t og_floor_divide_signed(int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (b == -1) return (int64_t)(0 - (uint64_t)a);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static inline int64_t og_fmod_signed(int64_t a, int64_t b) {
    return b == 0 || b == -1 ? 0 : a % b;
}

static inline int64_t og_remainder_signed(int64_t a, int64_t b) {
    int64_t rest = og_fmod_signed(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static inline uint64_t og_floor_divide_unsigned(uint64_t a, uint64_t b) { return b ? a / b : 0; }
static inline uint64_t og_remainder_unsigned(uint64_t a, uint64_t b) { return b ? a % b : 0; }

#define OG_FLOAT_DIVISION(T, f)                                                        \
    static inline T og_remainder_##T(T a, T b) {                                       \
        T rest = fmod##f(a, b);                                                        \
        if (rest == 0) return copysign##f(0, b);                                       \
        return (rest < 0) != (b < 0) ? rest + b : rest;                                \
    }                                                                                  \
    /* floor(a / b) is one too high where the quotient rounds up to a whole number. */ \
    static inline T og_floor_divide_##T(T a, T b) {                                    \
        if (b == 0) return a / b;                                                      \
        T rest = fmod##f(a, b);                                                        \
        T whole = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0));               \
        if (whole == 0) return copysign##f(0, a / b);                                  \
        return floor##f(whole) + (whole - floor##f(whole) > 0.5f);                     \
    }
OG_FLOAT_DIVISION(float, f)
OG_FLOAT_DIVISION(double, )

#define OG_BY_TYPE(a, name)                                                      \
    _Generic((a), float: name##_float, double: name##_double,                    \
             long double: name##_double, unsigned long: name##_unsigned,         \
             unsigned long long: name##_unsigned, default: name##_signed)
#define og_floor_divide(a, b) OG_BY_TYPE(a, og_floor_divide)(a, b)
#define og_remainder(a, b) OG_BY_TYPE(a, og_remainder)(a, b)

static inline uint64_t og_whole_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) power *= base;
    return power;
}

#define og_magnitude(a) ((a) < 0 ? 0 - (uint64_t)(a) : (uint64_t)(a))

static inline uint64_t og_gcd(uint64_t a, uint64_t b) { return b ? og_gcd(b, a % b) : a; }
static inline uint64_t og_lcm(uint64_t a, uint64_t b) { return a ? a / og_gcd(a, b) * b : 0; }

#define og_left_shift(a, b) ((uint64_t)(b) < 8 * sizeof(a) ? (uint64_t)(a) << (b) : 0)
#define og_right_shift(a, b) ((uint64_t)(b) < 8 * sizeof(a) ? (a) >> (b) : (a) < 0 ? -1 : 0)

/* Truncates. C leaves NaN and values out of range undefined; here they give the lowest int64. */
static inline uint64_t og_truncate(double value) {
    if (value >= -0x1p63 && value < 0x1p63) return (uint64_t)(int64_t)value;
    return value > 0 && value < 0x1p64 ? (uint64_t)value : (uint64_t)1 << 63;
}

static inline uint32_t og_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float og_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Rounds to odd, so that a second rounding to 16 bits equals one direct rounding. */
static inline float og_sticky_float(double value) {
    float near = (float)value;
    if (near == value || value != value) return near;
    return og_bits_float((og_float_bits(near) - (fabs(near) > fabs(value))) | 1);
}

static inline float og_from_bfloat16(uint16_t bits) { return og_bits_float((uint32_t)bits << 16); }

static inline uint16_t og_to_bfloat16(float value) {
    uint32_t bits = og_float_bits(value);
    return value != value ? (bits >> 16) | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

static inline float og_from_float16(uint16_t bits) {
    uint32_t exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 0    ? fraction * 0x1p-24f
                 : exponent == 31 ? og_bits_float(0x7f800000 | fraction << 13)
                                  : og_bits_float((exponent + 112) << 23 | fraction << 13);
    return og_bits_float(og_float_bits(size) | (uint32_t)(bits & 0x8000) << 16);
}

static inline uint16_t og_to_float16(float value) {
    uint32_t sign = og_float_bits(value) >> 16 & 0x8000, size = og_float_bits(value) & 0x7fffffff;
    if (value != value) return sign | 0x7e00;
    if (fabsf(value) >= 65520.0f) return sign | 0x7c00;
    /* Floats near 0.5 are spaced like float16's subnormals, so the addition does the rounding. */
    if (fabsf(value) < 0x1p-14f) return sign | (og_float_bits(fabsf(value) + 0.5f) & 0x7ff);
    return sign | (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13;
}

#define og_round_float16(value) og_from_float16(og_to_float16(og_sticky_float(value)))
#define og_round_bfloat16(value) og_from_bfloat16(og_to_bfloat16(og_sticky_float(value)))

#endif
