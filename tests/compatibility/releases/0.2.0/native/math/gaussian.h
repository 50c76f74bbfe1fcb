/* The error function, the normal distribution, and their inverses. */

/* exp(factor * x * x) for a factor that is a power of two, with no rounding of the square. */
OG_INLINE Real F(exp_of_square)(Real x, double factor) {
    Real square = x * x;
    return F(exp_of_pair)((Pair){square * K(factor), F(excess)(x, x, square) * K(factor)});
}

OG_LONG Real F(bell)(Real x) { return F(exp_of_square)(x, -0.5); }

/* The second series gives log(erfc(x)). */
OG_INLINE Real F(erf)(Real x) {
    Real y = SERIES(FMA(x, x, K(-2)), ERF) * x;
    og_bool is_tail = OG_TEST(ABS(x) > 2);
    if (!og_any(is_tail)) return y;
    Real size = IF(ABS(x) > K(PICK(4, 6)), K(PICK(4, 6)), ABS(x));
    return WHERE(is_tail, WITH_SIGN(1 - F(exp)(SERIES(size - 2, ERF_TAIL)), x), y);
}

/* 1 / (2 erfcx(x)) for x >= 0, which never overflows. */
OG_INLINE Real F(erfcx_divisor)(Real x) {
    return FMA(SERIES(1 - K(6) / (x + 3), ERFCX), x, K(0.5));
}

OG_LONG Real F(erfc)(Real x) {
    Real y = F(exp_of_square)(x, -1) / (F(erfcx_divisor)(ABS(x)) * 2);
    return IF(x < 0, 2 - y, y);
}

OG_LONG Real F(erfcx)(Real x) {
    Real y = K(0.5) / F(erfcx_divisor)(ABS(x));
    og_bool is_negative = OG_TEST(x < 0);
    return og_any(is_negative) ? WHERE(is_negative, F(exp_of_square)(x, 1) * 2 - y, y) : y;
}

OG_LONG Real F(ndtr)(Real x) {
    Real y = F(exp_of_square)(x, -0.5) / (F(erfcx_divisor)(ABS(x) * K(M_SQRT1_2)) * 4);
    return IF(x > 0, 1 - y, y);
}

OG_LONG Real F(log_ndtr)(Real x) {
    Real size = ABS(x), divisor = F(erfcx_divisor)(size * K(M_SQRT1_2));
    Real below = FMA(size * K(-0.5), size, -F(log)(divisor) - K(2 * M_LN2));
    og_bool is_above = OG_TEST(x > 0);
    if (!og_any(is_above)) return below;
    return WHERE(is_above, F(log1p)(F(exp_of_square)(x, -0.5) / (divisor * -4)), below);
}

/* Newton's method on log(erfc(y)), from the first terms of that for a large y. */
OG_LONG Real F(erfinv_tail)(Real size, Real w) {
    Real y = F(root)(w - F(log)(w * K(M_PI_4)) * K(0.5));
    for (int step = 0; step < PICK(2, 3); step++) {
        Real divisor = F(erfcx_divisor)(y) * 2;
        y += (FMA(y, -y, w) + F(log)((1 + size) / divisor)) / (divisor * K(M_2_SQRTPI));
    }
    return IF(w == K(INFINITY), w, y);
}

/* erfinv(x), given also 1 - x * x, which keeps the digits that x has lost near 1. */
OG_LONG Real F(erfinv_with_gap)(Real x, Real gap) {
    Real w = -F(log)(gap), y = SERIES(w - 3, ERFINV) * x;
    og_bool is_tail = OG_TEST(w > 6);
    return OG_RARELY(is_tail) ? WHERE(is_tail, WITH_SIGN(F(erfinv_tail)(ABS(x), w), x), y) : y;
}

OG_INLINE Real F(erfinv)(Real x) { return F(erfinv_with_gap)(x, (1 - x) * (1 + x)); }

OG_INLINE Real F(ndtri)(Real p) { return F(erfinv_with_gap)(p + p - 1, 4 * p * (1 - p)) * K(M_SQRT2); }
