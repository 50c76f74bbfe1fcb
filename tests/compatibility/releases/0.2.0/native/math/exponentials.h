/* Exponentials, logarithms and the hyperbolic functions. */

/* ln 2, split so that a whole number times its first part is exact. */
OG_INLINE Pair F(ln2)(void) {
    return (Pair){K(PICK(0.693359375, 0x1.62e42feep-1)),
                  K(PICK(-2.12194440e-4, 1.9082149292705877e-10))};
}

/* The r of x = k ln 2 + r. The low bits of `rounded` get k. */
OG_INLINE Real F(exp_reduced)(Real x, Bits *rounded) {
    Real sum = FMA(x, K(M_LOG2E), ROUNDER), k = sum - ROUNDER;
    *rounded = (Bits)sum;
    return FMA(k, -F(ln2)().low, FMA(k, -F(ln2)().high, x));
}

OG_INLINE Real F(exp_near_zero)(Real r) { return FMA(FMA(SERIES(r, EXP), r, K(1)), r, K(1)); }

OG_INLINE og_bool F(exp_is_abnormal)(Real x) { return ~OG_TEST(ABS(x) <= K(PICK(86, 707))); }

/* y * 2**k, which is about exp(x), with k in the low bits of `rounded`. Near the ends of the range
 * 2**k is applied as two factors, so that overflow and subnormals round only once. */
OG_INLINE Real F(grown)(Real y, Bits rounded, Real x) {
    if (!OG_RARELY(F(exp_is_abnormal)(x))) return (Real)((Bits)y + (rounded << FRACTION_BITS));
    og_bool under = OG_TEST(x < K(PICK(-104, -746))), over = OG_TEST(x > K(PICK(89, 710)));
    Bits biased = (Bits)WHERE(under | over, ROUNDER, (Real)rounded) - (Bits)ROUNDER + 2 * BIAS;
    y = WHERE(under, K(0), WHERE(over, K(INFINITY), y));
    return y * (Real)(biased >> 1 << FRACTION_BITS) * (Real)((biased + 1) >> 1 << FRACTION_BITS);
}

OG_INLINE Real F(exp)(Real x) {
    Bits rounded;
    Real y = F(exp_near_zero)(F(exp_reduced)(x, &rounded));
    return F(grown)(y, rounded, x);
}

OG_INLINE Real F(exp2)(Real x) {
    Real sum = x + ROUNDER, r = (x - (sum - ROUNDER)) * K(M_LN2);
    return F(grown)(F(exp_near_zero)(r), (Bits)sum, x * K(M_LN2));
}

/* exp of a number with twice the digits. It is exact where a float holds the result. */
OG_INLINE Real F(exp_of_pair)(Pair x) {
    Real sum = FMA(x.high, K(M_LOG2E), ROUNDER), k = sum - ROUNDER;
    Real high = FMA(k, -F(ln2)().high, x.high), low = FMA(k, -F(ln2)().low, x.low), r = high + low;
    Pair start = F(exact_sum)(K(1), high);
    Real y = start.high + FMA(SERIES(r, EXP), r * r, start.low + low);
    return F(grown)(y, (Bits)sum, x.high);
}

/* expm1, where exp(x) is a normal float. */
OG_INLINE Real F(expm1_normal)(Real x) {
    Bits rounded;
    Real r = F(exp_reduced)(x, &rounded), scale = (Real)((Bits)K(1) + (rounded << FRACTION_BITS));
    return FMA(FMA(SERIES(r, EXP), r * r, r), scale, scale - 1);
}

OG_INLINE Real F(expm1)(Real x) {
    Real y = WITH_SIGN(F(expm1_normal)(x), x);
    og_bool is_far = F(exp_is_abnormal)(x);
    return OG_RARELY(is_far) ? WHERE(is_far, F(exp)(x) - 1, y) : y;
}

/* x's bits, moved so that their exponent is the k of x = 2**k (1 + f), with 1 + f within sqrt(2)
 * of 1. */
OG_INLINE Bits F(log_moved)(Real x) { return (Bits)x + ((Bits)K(1) - (Bits)K(M_SQRT1_2)); }

OG_INLINE Real F(exponent_of)(Bits moved) {
    return (Real)(moved >> FRACTION_BITS | (Bits)ROUNDER) - (ROUNDER + BIAS);
}

/* That f and k. Where the logarithm is infinite or NaN, so is k. */
OG_INLINE Real F(log_split)(Real x, Real *k) {
    og_bool small = OG_TEST(x < K(TINY)), finite = OG_TEST(x < K(INFINITY));
    Bits moved = F(log_moved)(x);
    *k = F(exponent_of)(moved);
    if (OG_RARELY(small | ~finite)) {
        moved = F(log_moved)(x * WHERE(small, K(0x1p60), K(1)));
        *k = F(exponent_of)(moved) - WHERE(small, K(60), K(0));
        *k = WHERE(finite, IF(x > 0, *k, IF(x == 0, K(-INFINITY), K(NAN))), x);
    }
    return (Real)((moved & ((Bits)K(TINY) - 1)) + (Bits)K(M_SQRT1_2)) - 1;
}

OG_INLINE Real F(log1p_near_zero)(Real f) {
    Real s = f / (f + 2), z = s * s;
    return FMA(s, FMA(SERIES(z, LOG), z, -f), f);
}

OG_INLINE Real F(log)(Real x) {
    Real k, y = F(log1p_near_zero)(F(log_split)(x, &k));
    return FMA(k, K(M_LN2), y);
}

OG_INLINE Real F(log2)(Real x) {
    Real k, y = F(log1p_near_zero)(F(log_split)(x, &k));
    return FMA(y, K(M_LOG2E), k);
}

/* k times the first part of log10(2) is exact, and so is the result for a power of ten. */
OG_INLINE Real F(log10)(Real x) {
    Real k, y = F(log1p_near_zero)(F(log_split)(x, &k));
    return FMA(k, K(0x1.344p-2), FMA(k, K(4.605038981195214e-06), y * K(M_LOG10E)));
}

OG_INLINE Real F(log1p)(Real x) {
    Bits moved = F(log_moved)(x + 1);
    Real shrink = (Real)((Bits)K(1) + (Bits)K(1) - (moved & (Bits)K(INFINITY)));
    Real y = F(log1p_near_zero)(FMA(x, shrink, shrink - 1));
    y = WITH_SIGN(FMA(F(exponent_of)(moved), K(M_LN2), y), x);
    og_bool is_far = ~(OG_TEST(x > -1) & OG_TEST(x < K(0x1p60)));
    return OG_RARELY(is_far) ? WHERE(is_far, F(log)(x + 1), y) : y;
}

/* Near 1/2 the odds would round, and near 0 their inverse would overflow. */
OG_LONG Real F(logit)(Real p) {
    Real small = IF(p < K(0.5), p, 1 - p), y = F(log1p)(FMA(small, K(-2), K(1)) / small);
    og_bool is_extreme = OG_TEST(small < K(TINY));
    if (OG_RARELY(is_extreme)) y = WHERE(is_extreme, -F(log)(small), y);
    return TIMES_SIGN(y, p - K(0.5));
}

/* log(x) with enough digits that exp of it is right, even times a thousand. It is 2 atanh(s), of
 * whose series the first two terms are kept exactly. */
OG_INLINE Pair F(log_as_pair)(Real x) {
    Real k, f = F(log_split)(x, &k);
    Pair divisor = F(exact_sum)(K(2), f);
    Real inverse = 1 / divisor.high, s = f * inverse, z = s * s, cube = z * s;
    Real s_excess = FMA(s, divisor.low, F(excess)(s, divisor.high, f)) * inverse;
    Real cube_low = FMA(F(excess)(s, s, z), s, F(excess)(z, s, cube));
    Real third = cube * HIGH(TWO_THIRDS), rest = FMA(SERIES(z, LOG_TAIL), z, LOW(TWO_THIRDS));
    Real low = FMA(cube_low, HIGH(TWO_THIRDS), F(excess)(cube, HIGH(TWO_THIRDS), third));
    low = FMA(k, F(ln2)().low, FMA(cube, rest, FMA(s_excess, FMA(z, K(-2), K(-2)), low)));
    Pair first = F(exact_sum)(k * F(ln2)().high, s + s), second = F(exact_sum)(first.high, third);
    return F(exact_sum)(second.high, first.low + second.low + low);
}

OG_INLINE Real F(tanh)(Real x) {
    Real size = IF(ABS(x) > K(20), K(20), ABS(x)), grown = F(expm1_normal)(size + size);
    return WITH_SIGN(grown / (grown + 2), x);
}

OG_INLINE Real F(half_exp)(Real x) {
    Bits rounded;
    Real y = F(exp_near_zero)(F(exp_reduced)(x, &rounded));
    return F(grown)(y, rounded - 1, x - K(M_LN2));
}

OG_INLINE Real F(cosh)(Real x) {
    Real half = F(half_exp)(ABS(x));
    return half + K(0.25) / half;
}

OG_INLINE Real F(sinh)(Real x) {
    Real size = ABS(x), half = F(half_exp)(size), z = x * x;
    return WITH_SIGN(IF(size < 1, FMA(SERIES(z, SINH), z * size, size), half - K(0.25) / half), x);
}

/* y, or log(2 x) where x is so large that its square may overflow. */
OG_INLINE Real F(or_log_of_twice)(Real y, Real x) {
    og_bool is_large = OG_TEST(x > K(0x1p50));
    return OG_RARELY(is_large) ? WHERE(is_large, F(log)(x) + K(M_LN2), y) : y;
}

OG_LONG Real F(arcsinh)(Real x) {
    Real size = ABS(x), z = x * x, y = F(log1p)(size + z / (1 + F(root)(1 + z)));
    return WITH_SIGN(F(or_log_of_twice)(y, size), x);
}

OG_LONG Real F(arccosh)(Real x) {
    Real t = IF(x < 1, K(NAN), x - 1);
    return F(or_log_of_twice)(F(log1p)(t + F(root)(FMA(t, t, t + t))), x);
}

OG_LONG Real F(arctanh)(Real x) {
    Real size = ABS(x);
    return WITH_SIGN(F(log1p)((size + size) / (1 - size)) * K(0.5), x);
}
