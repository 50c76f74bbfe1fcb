/* The words that the functions in this folder are written in, for the type that PICK chooses. */

#define F(name) OG_JOIN(og_##name##_, PICK(float32, float64))
#define Real PICK(og_float32, og_float64)
#define Bits PICK(og_uint32, og_uint64)
#define Pair F(pair)
#define K F(splat)
#define FMA F(multiply_add)
#define WHERE F(where)
#define IF(comparison, yes, no) WHERE(OG_TEST(comparison), yes, no)

#define FRACTION_BITS PICK(23, 52)
#define BIAS PICK(127, 1023)
#define TINY PICK(0x1p-126, 0x1p-1022)
#define SIGN(x) ((Bits)(x) & (Bits)K(-0.0))
#define ABS(x) ((Real)((Bits)(x) & ~(Bits)K(-0.0)))
#define TIMES_SIGN(y, x) ((Real)((Bits)(y) ^ SIGN(x)))
#define WITH_SIGN(y, x) ((Real)((Bits)(y) | SIGN(x))) /* for a y that is 0 or has that sign */
/* Adding this constant rounds to a whole number, which the low bits of the sum then hold. */
#define ROUNDER K(1.5 * (1ull << FRACTION_BITS))

/* A list of series.h, and its length. */
#define TERMS(name) (const double[]){F(name)}, sizeof((double[]){F(name)}) / sizeof(double)
#define SERIES(x, name) F(series)(x, TERMS(name))
/* A constant of series.h, as the float nearest to it and what that leaves out. */
#define HIGH(name) K(((const double[]){F(name)})[0])
#define LOW(name) K(((const double[]){F(name)})[1])

OG_INLINE Real FMA(Real a, Real b, Real c) {
#if defined(__FMA__) && defined(__AVX2__) && !defined(__clang__) /* GCC is slow on the loop below */
    return PICK(OG_FMA_float32, OG_FMA_float64)(a, b, c);
#elif OG_HAS_FMA
    for (int j = 0; j < OG_LANES; j++) c[j] = PICK(__builtin_fmaf, __builtin_fma)(a[j], b[j], c[j]);
    return c;
#else
    return a * b + c;
#endif
}

OG_INLINE Real F(root)(Real x) {
    for (int j = 0; j < OG_LANES; j++) x[j] = PICK(__builtin_sqrtf, __builtin_sqrt)(x[j]);
    return x;
}

OG_INLINE Real F(nearest_whole)(Real x) {
    Real size = ABS(x), coarse = K(1ull << FRACTION_BITS);
    return TIMES_SIGN(IF(size < coarse, size + coarse - coarse, size), x);
}

OG_INLINE og_bool F(is_whole)(Real x) { return OG_TEST(F(nearest_whole)(x) == x); }

/* Horner's rule over the terms first, first + step, ... */
OG_INLINE Real F(horner)(Real x, const double *terms, int first, int step, int count) {
    int last = first + (count - 1 - first) / step * step;
    Real sum = K(terms[last]);
#pragma GCC unroll 32
    for (int term = last - step; term >= first; term -= step) sum = FMA(sum, x, K(terms[term]));
    return sum;
}

/* A polynomial. A long one is split into even and odd terms, which the processor overlaps. The
 * largest terms of a very long one are added last, as those two sums may cancel. */
OG_INLINE Real F(series)(Real x, const double *terms, int count) {
    if (count < 6) return F(horner)(x, terms, 0, 1, count);
    const int first = count > PICK(8, 10) ? 2 : 0;
    Real odd = F(horner)(x * x, terms, first + 1, 2, count);
    Real sum = FMA(odd, x, F(horner)(x * x, terms, first, 2, count));
    return first ? FMA(FMA(sum, x, K(terms[1])), x, K(terms[0])) : sum;
}

/* A number with twice the digits: the sum of two floats. */
typedef struct { Real high, low; } Pair;

/* The exact sum, where `large` is 0 or at least as large as `small`. */
OG_INLINE Pair F(exact_sum)(Real large, Real small) {
    Real sum = large + small;
    return (Pair){sum, small - (sum - large)};
}

OG_INLINE Real F(upper_half)(Real x) {
    const int dropped = FRACTION_BITS / 2 + 1;
    return (Real)(((Bits)x + (1u << (dropped - 1))) >> dropped << dropped);
}

/* a * b - c, with no rounding of the product, for a c near it. */
OG_INLINE Real F(excess)(Real a, Real b, Real c) {
    if (OG_HAS_FMA) return FMA(a, b, -c);
    Real a1 = F(upper_half)(a), a2 = a - a1, b1 = F(upper_half)(b), b2 = b - b1;
    return a1 * b1 - c + a1 * b2 + a2 * b1 + a2 * b2;
}

/* A kernel file names the families that it needs, since reading all would double its time to build. */
#if OG_WITH_EXPONENTIALS || OG_WITH_POWERS || OG_WITH_GAUSSIAN || OG_WITH_GAMMA || OG_WITH_BESSEL
#include "exponentials.h"
#endif
#if OG_WITH_ANGLES || OG_WITH_GAMMA || OG_WITH_BESSEL
#include "angles.h"
#endif
#if OG_WITH_POWERS
#include "powers.h"
#endif
#if OG_WITH_GAUSSIAN
#include "gaussian.h"
#endif
#if OG_WITH_GAMMA
#include "gamma.h"
#endif
#if OG_WITH_BESSEL
#include "bessel.h"
#endif

#undef PICK
#undef F
#undef Real
#undef Bits
#undef Pair
#undef K
#undef FMA
#undef WHERE
#undef IF
#undef FRACTION_BITS
#undef BIAS
#undef TINY
#undef SIGN
#undef ABS
#undef TIMES_SIGN
#undef WITH_SIGN
#undef ROUNDER
#undef TERMS
#undef SERIES
#undef HIGH
#undef LOW
