/* Powers and roots. */

/* What C says of x ** y, given |x| ** y as it is computed for ordinary operands. */
OG_INLINE Real F(power_at_edges)(Real x, Real y, Real power, og_bool is_huge) {
    Real size = ABS(x);
    og_bool is_finite = OG_TEST(size < K(INFINITY)), is_whole = F(is_whole)(y);
    Real extreme = WHERE(OG_TEST(size > 1) ^ OG_TEST(y > 0), K(0), K(INFINITY));
    power = WHERE(is_huge | ~is_finite | OG_TEST(x == 0), IF(size == 1, size, extreme), power);
    power = WHERE(is_whole & ~F(is_whole)(y * K(0.5)) & OG_TEST(ABS(y) >= 1), TIMES_SIGN(power, x), power);
    og_bool is_complex = OG_TEST(x < 0) & is_finite & ~is_whole;
    power = WHERE(is_complex | OG_TEST(x != x) | OG_TEST(y != y), K(NAN), power);
    return WHERE(OG_TEST(x == 1) | OG_TEST(y == 0), K(1), power);
}

OG_LONG Real F(power)(Real x, Real y) {
    Pair log = F(log_as_pair)(ABS(x));
    Real high = y * log.high;
    Real power = F(exp_of_pair)((Pair){high, FMA(y, log.low, F(excess)(y, log.high, high))});
    og_bool is_huge = ~OG_TEST(ABS(y) < K(0x1p64));
    if (!OG_RARELY(is_huge | ~OG_TEST(x > 0) | OG_TEST(x == K(INFINITY)))) return power;
    return F(power_at_edges)(x, y, power, is_huge);
}

/* A power of two with a whole cube root, which brings extreme numbers to where their squares and
 * those numbers' rounding errors are in range. */
OG_INLINE Real F(rescaling)(og_bool is_small, og_bool is_large, double factor) {
    return WHERE(is_small, K(factor), WHERE(is_large, K(1 / factor), K(1)));
}

OG_INLINE Real F(hypot)(Real a, Real b) {
    Real sum = a * a + b * b;
    og_bool is_small = OG_TEST(sum < K(TINY * 0x1p24)), is_large = ~OG_TEST(sum < K(INFINITY));
    if (!OG_RARELY(is_small | is_large)) return F(root)(sum);
    og_bool is_infinite = OG_TEST(ABS(a) == K(INFINITY)) | OG_TEST(ABS(b) == K(INFINITY));
    Real scale = F(rescaling)(is_small, is_large, PICK(0x1p90, 0x1p600));
    a *= scale, b *= scale, scale = F(rescaling)(is_large, is_small, PICK(0x1p90, 0x1p600));
    return WHERE(is_infinite, K(INFINITY), F(root)(a * a + b * b) * scale);
}

/* A third of x's bits gives x ** (-1/3) within 4%. Each step takes the error to its fourth power. */
OG_INLINE Real F(cbrt_normal)(Real x) {
    Bits third = ((Bits)x >> 2) + ((Bits)x >> 4);
    third += third >> 4, third += third >> 8;
    Real r = (Real)(PICK(0x54a23000u, 0x553ee00000000000u) - third);
    for (int step = 0; step < PICK(1, 2); step++) {
        Real h = FMA(x * r, -(r * r), K(1));
        r = FMA(r * h, FMA(FMA(h, K(14. / 81), K(2. / 9)), h, K(1. / 3)), r);
    }
    Real y = x * (r * r);
    return FMA(F(excess)(y * y, y, x), r * r * K(-1. / 3), y);
}

OG_LONG Real F(cbrt)(Real x) {
    Real size = ABS(x);
    og_bool is_small = OG_TEST(size < K(TINY * 0x1p60));
    og_bool is_large = ~OG_TEST(size < K(0x1p-60 / TINY));
    if (!OG_RARELY(is_small | is_large)) return WITH_SIGN(F(cbrt_normal)(size), x);
    Real y = F(cbrt_normal)(size * F(rescaling)(is_small, is_large, 0x1p90));
    y *= F(rescaling)(is_large, is_small, 0x1p30);
    return WHERE(OG_TEST(size > 0) & OG_TEST(size < K(INFINITY)), WITH_SIGN(y, x), x);
}
