/* exp, tanh and log for the type OG_REAL. opgen_math.h includes this once for each type. They
 * replace libmvec's versions, which fall back to scalar code on ordinary values, such as the -inf
 * of a masked row or the log(0) of an untaken branch, and are slower on all others too. These also
 * stay vectorised where there is no libmvec. */
#define FUNCTION(name) OG_JOIN(og_##name##_, OG_REAL)
#define Real OG_JOIN(og_, OG_REAL)
#define Bits OG_JOIN(og_, OG_UNSIGNED)
#define K FUNCTION(splat)
#define WHERE FUNCTION(where)
#define FMA FUNCTION(multiply_add)
#define SIGN ((Bits)K(-0.0))
#define ABS(x) ((Real)((Bits)(x) & ~SIGN))
/* Adding this constant rounds to a whole number, which the low bits of the sum then hold. */
#define ROUNDER K(1.5 * (1ull << OG_FRACTION_BITS))
#define SERIES(x, terms) FUNCTION(series)(x, (const double[]){terms}, sizeof((double[]){terms}) / 8)

OG_INLINE Real FUNCTION(multiply_add)(Real a, Real b, Real c) {
#if defined(__FMA__) && defined(__AVX2__) && !defined(__clang__) /* GCC is slow on the loop below */
    return OG_VECTOR_FMA(a, b, c);
#elif defined(__FMA__) || defined(__aarch64__)
    Real result = {0};
    for (int j = 0; j < OG_LANES; j++) result[j] = OG_SCALAR_FMA(a[j], b[j], c[j]);
    return result;
#else
    return a * b + c;
#endif
}

/* Horner's rule over the terms first, first + step, ... */
OG_INLINE Real FUNCTION(horner)(Real x, const double *terms, int first, int step, int count) {
    int last = first + (count - 1 - first) / step * step;
    Real sum = K(terms[last]);
#pragma GCC unroll 16
    for (int term = last - step; term >= first; term -= step) sum = FMA(sum, x, K(terms[term]));
    return sum;
}

/* A polynomial. A long one is split into even and odd terms, which the processor overlaps. */
OG_INLINE Real FUNCTION(series)(Real x, const double *terms, int count) {
    if (count < 6) return FUNCTION(horner)(x, terms, 0, 1, count);
    Real odd = FUNCTION(horner)(x * x, terms, 1, 2, count);
    return FMA(odd, x, FUNCTION(horner)(x * x, terms, 0, 2, count));
}

/* exp(x) = (1 + r * result) * 2**k, with k in the low bits of `rounded`. */
OG_INLINE Real FUNCTION(exp_slope)(Real x, Real *r, Bits *rounded) {
    Real sum = FMA(x, K(1.4426950408889634), ROUNDER), k = sum - ROUNDER;
    *rounded = (Bits)sum;
    *r = FMA(k, K(-OG_LN2_LOW), FMA(k, K(-OG_LN2_HIGH), x));
    return FMA(SERIES(*r, OG_EXP_SERIES), *r, K(1));
}

/* exp for any x. 2**k is applied as two factors, so overflow and subnormals round only once. */
OG_INLINE Real FUNCTION(exp_anywhere)(Real x) {
    Real r;
    Bits rounded;
    og_bool underflows = OG_TEST(x < K(OG_EXP_LOWEST));
    x = WHERE(underflows, K(0), FUNCTION(minimum)(x, K(OG_EXP_HIGHEST)));
    Real slope = FUNCTION(exp_slope)(x, &r, &rounded);
    Bits biased = rounded - (Bits)ROUNDER + 2 * OG_BIAS, half = biased >> 1;
    Real scaled = FMA(slope, r, K(1)) * (Real)(half << OG_FRACTION_BITS);
    return WHERE(underflows, K(0), scaled * (Real)((biased - half) << OG_FRACTION_BITS));
}

OG_INLINE Real FUNCTION(exp)(Real x) {
    if (OG_RARELY(~OG_TEST(ABS(x) <= K(OG_EXP_NORMAL)))) return FUNCTION(exp_anywhere)(x);
    Real r;
    Bits rounded;
    Real slope = FUNCTION(exp_slope)(x, &r, &rounded);
    return (Real)((Bits)FMA(slope, r, K(1)) + (rounded << OG_FRACTION_BITS));
}

OG_INLINE Real FUNCTION(tanh)(Real x) {
    Real r, size = WHERE(OG_TEST(ABS(x) > K(20)), K(20), ABS(x));
    Bits rounded;
    FUNCTION(exp_slope)(size + size, &r, &rounded);
    Real scale = (Real)((Bits)K(1) + (rounded << OG_FRACTION_BITS));
    Real expm1 = FMA(FMA(SERIES(r, OG_EXP_SERIES), r * r, r), scale, scale - 1);
    return (Real)((Bits)(expm1 / (expm1 + 2)) | ((Bits)x & SIGN));
}

/* log(x / 2**shift) for a normal x = 2**k * (1 + f), where 1 + f is within sqrt(2) of 1. */
OG_INLINE Real FUNCTION(log_normal)(Real x, Real shift) {
    Bits lowest = (Bits)K(0.7071067811865476), moved = (Bits)x + ((Bits)K(1) - lowest);
    Real k = (Real)(moved >> OG_FRACTION_BITS | (Bits)ROUNDER) - (ROUNDER + OG_BIAS + shift);
    Real f = (Real)((moved & ((Bits)K(OG_TINY) - 1)) + lowest) - 1, s = f / (f + 2), z = s * s;
    return FMA(k, K(0.6931471805599453), FMA(s, FMA(SERIES(z, OG_LOG_SERIES), z, -f), f));
}

OG_INLINE Real FUNCTION(log)(Real x) {
    og_bool small = OG_TEST(x < K(OG_TINY)), finite = OG_TEST(x < K(INFINITY));
    if (!OG_RARELY(small | ~finite)) return FUNCTION(log_normal)(x, K(0));
    Real y = FUNCTION(log_normal)(x * WHERE(small, K(0x1p60), K(1)), WHERE(small, K(60), K(0)));
    y = WHERE(OG_TEST(x > 0), y, WHERE(OG_TEST(x == 0), K(-INFINITY), K(NAN)));
    return WHERE(finite, y, x);
}

#undef FUNCTION
#undef Real
#undef Bits
#undef K
#undef WHERE
#undef FMA
#undef SIGN
#undef ABS
#undef ROUNDER
#undef SERIES
#undef OG_REAL
#undef OG_UNSIGNED
#undef OG_SCALAR_FMA
#undef OG_VECTOR_FMA
#undef OG_FRACTION_BITS
#undef OG_BIAS
#undef OG_TINY
#undef OG_LN2_HIGH
#undef OG_LN2_LOW
#undef OG_EXP_NORMAL
#undef OG_EXP_LOWEST
#undef OG_EXP_HIGHEST
#undef OG_EXP_SERIES
#undef OG_LOG_SERIES
