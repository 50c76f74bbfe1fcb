/* Bessel functions of orders 0 and 1. */

OG_LONG Real F(i0e)(Real x) {
    Real size = ABS(x), y = FMA(SERIES(x * x, I0), x * x, K(1)) * F(exp)(-size);
    if (!og_any(OG_TEST(size > 8))) return y;
    return IF(size > 8, SERIES(16 / size - 1, I0_TAIL) / F(root)(size), y);
}

OG_LONG Real F(i1e)(Real x) {
    Real size = ABS(x), y = FMA(SERIES(x * x, I1), x * x, K(0.5)) * F(exp)(-size) * x;
    if (!og_any(OG_TEST(size > 8))) return y;
    return IF(size > 8, WITH_SIGN(SERIES(16 / size - 1, I1_TAIL) / F(root)(size), x), y);
}

/* Beyond 4 they are waves: (p (cos x + sin x) + q (cos x - sin x)) / sqrt(x). The phase of pi / 4
 * is in those sums, since subtracting it from a large x would round. */
OG_INLINE Real F(bessel_wave)(Real x, Real p, Real q) {
    Real sine = F(sin)(x), cosine = F(cos)(x);
    return FMA(p, cosine + sine, q * (cosine - sine)) / F(root)(x);
}

OG_LONG Real F(j0)(Real x) {
    Real size = ABS(x), u = 1 / size, y = FMA(SERIES(FMA(x, x, K(-8)), J0), x * x, K(1));
    if (!og_any(OG_TEST(size > 4))) return y;
    return IF(size > 4, F(bessel_wave)(size, SERIES(u * u, J0_P), SERIES(u * u, J0_Q) * u), y);
}

OG_LONG Real F(j1)(Real x) {
    Real size = ABS(x), u = 1 / size, y = FMA(SERIES(FMA(x, x, K(-8)), J1), x * x, K(0.5)) * x;
    if (!og_any(OG_TEST(size > 4))) return y;
    Real wave = F(bessel_wave)(size, SERIES(u * u, J1_Q) * u, -SERIES(u * u, J1_P));
    return IF(size > 4, TIMES_SIGN(wave, x), y);
}
