/* The trigonometric functions and their inverses. */

/* The sine and cosine of the r in |x| = k pi / 2 + r. The low bits of `quarters` hold k. */
typedef struct { Real sin, cos; Bits quarters; } F(turn);

OG_INLINE Real F(less_parts)(Real x, Real k, const double *parts, int count) {
    OG_UNROLLED for (int at = 0; at < count; at++) x = FMA(k, K(-parts[at]), x);
    return x;
}

OG_INLINE F(turn) F(turned)(Real x) {
    Real sum = FMA(ABS(x), K(M_2_PI), ROUNDER), k = sum - ROUNDER;
    Real r = OG_HAS_FMA ? F(less_parts)(ABS(x), k, TERMS(HALF_PI))
                        : F(less_parts)(ABS(x), k, TERMS(HALF_PI_IN_SHORT_PARTS));
    Real z = r * r;
    return (F(turn)){FMA(SERIES(z, SIN), z * r, r), FMA(SERIES(z, COS), z, K(1)), (Bits)sum};
}

/* `odd` for an odd k and else `even`, negated if the second bit of k is set. */
OG_INLINE Real F(by_quarter)(Bits k, Real even, Real odd) {
    Bits is_odd = -(k & 1), picked = ((Bits)odd & is_odd) | ((Bits)even & ~is_odd);
    return (Real)(picked ^ SIGN(k << (PICK(32, 64) - 2)));
}

OG_COLD Real F(from_libm)(double function(double), Real x, Real y, og_bool is_wanted) {
    for (int j = 0; j < OG_LANES; j++)
        if (is_wanted[j]) y[j] = function(x[j]);
    return y;
}

/* y, or the C library's result for an x so large that the parts of pi are too few. */
OG_INLINE Real F(or_libm)(double function(double), Real x, Real y) {
    og_bool is_large = OG_TEST(ABS(x) > K(OG_HAS_FMA ? PICK(0x1p18, 0x1p44) : PICK(0x1p12, 0x1p26)));
    return OG_RARELY(is_large) ? F(from_libm)(function, x, y, is_large) : y;
}

OG_INLINE Real F(sin)(Real x) {
    F(turn) turn = F(turned)(x);
    return F(or_libm)(sin, x, TIMES_SIGN(F(by_quarter)(turn.quarters, turn.sin, turn.cos), x));
}

OG_INLINE Real F(cos)(Real x) {
    F(turn) turn = F(turned)(x);
    return F(or_libm)(cos, x, F(by_quarter)(turn.quarters + 1, turn.sin, turn.cos));
}

OG_INLINE Real F(tan)(Real x) {
    F(turn) turn = F(turned)(x);
    Real above = F(by_quarter)(turn.quarters, turn.sin, turn.cos);
    Real below = F(by_quarter)(turn.quarters + 1, turn.sin, turn.cos);
    return F(or_libm)(tan, x, TIMES_SIGN(above / below, x));
}

OG_INLINE Real F(arctan_up_to_one)(Real x) { return FMA(SERIES(x * x, ARCTAN), x * x * x, x); }

OG_INLINE Real F(arctan)(Real x) {
    Real size = ABS(x), y = F(arctan_up_to_one)(IF(size > 1, 1 / size, size));
    return WITH_SIGN(IF(size > 1, K(M_PI_2) - y, y), x);
}

OG_LONG Real F(arctan2)(Real y, Real x) {
    Real a = ABS(y), b = ABS(x), ratio = IF(a > b, b, a) / IF(a > b, a, b);
    Real angle = F(arctan_up_to_one)(IF(a == b, IF(a == 0, a, K(1)), ratio));
    angle = IF(a > b, K(M_PI_2) - angle, angle);
    return WITH_SIGN(IF(WITH_SIGN(K(1), x) < 0, K(M_PI) - angle, angle), y);
}

/* arcsin of a size up to 1/2, and half the arccos of a larger one. */
OG_INLINE Real F(arcsin_folded)(Real size) {
    Real z = IF(size > K(0.5), FMA(size, K(-0.5), K(0.5)), size * size);
    Real s = IF(size > K(0.5), F(root)(z), size);
    return FMA(SERIES(z, ARCSIN), z * s, s);
}

OG_INLINE Real F(arcsin)(Real x) {
    Real y = F(arcsin_folded)(ABS(x));
    return WITH_SIGN(IF(ABS(x) > K(0.5), FMA(y, K(-2), HIGH(HALF_PI)) + LOW(HALF_PI), y), x);
}

OG_INLINE Real F(arccos)(Real x) {
    Real y = TIMES_SIGN(F(arcsin_folded)(ABS(x)), x);
    return IF(ABS(x) > K(0.5), FMA(y, K(2), IF(x < 0, K(M_PI), K(0))), K(M_PI_2) - y);
}
