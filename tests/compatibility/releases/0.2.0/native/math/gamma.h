/* The gamma function, its logarithm, and the derivatives of that. */

/* For x >= 2.5: what lgamma(x) is above (x - 1/2) log(x) - x + log(2 pi) / 2. */
OG_INLINE Real F(stirling_rest)(Real x) {
    Real u = 1 / x;
    return SERIES(u * u, STIRLING) * u;
}

/* For -1/2 < x < 2.5: gamma(x) = exp(result) / divisor. */
OG_INLINE Real F(lgamma_near_two)(Real x, Real *divisor) {
    Real t = x - IF(x < K(0.5), K(0), IF(x < K(1.5), K(1), K(2)));
    *divisor = IF(x < K(0.5), x * (x + 1), IF(x < K(1.5), x, K(1)));
    return SERIES(t, LGAMMA) * t;
}

/* sin(pi x), but for the sign, which is right where the nearest whole number is even. */
OG_LONG Real F(sin_of_fraction)(Real x) { return F(sin)((x - F(nearest_whole)(x)) * K(M_PI)); }

/* gamma(x) gamma(-x) is -pi / (x sin(pi x)), which gives the values below -1/2. */
OG_LONG Real F(lgamma)(Real x) {
    og_bool is_reflected = OG_TEST(x <= K(-0.5));
    Real a = WHERE(is_reflected, -x, x), divisor, near = F(lgamma_near_two)(a, &divisor);
    Real log = F(log)(IF(a < K(2.5), ABS(divisor), a));
    Real far = FMA(a - K(0.5), log - 1, F(stirling_rest)(a) + K(0.4189385332046727));
    Real y = IF(a < K(2.5), near - log + 0, far);
    if (!OG_RARELY(is_reflected)) return y;
    Real ratio = ABS(a * F(sin_of_fraction)(x)) * K(M_1_PI);
    Real reflected = IF(a == K(INFINITY), x, IF(ratio == 0, K(INFINITY), -F(log)(ratio) - y));
    return WHERE(is_reflected, reflected, y);
}

/* lgamma(x) for x >= 2.5, with enough digits that exp of it is right. */
OG_INLINE Pair F(lgamma_as_pair)(Real x) {
    Pair log = F(log_as_pair)(x), less_one = F(exact_sum)(K(-1), log.high);
    Real factor = x - K(0.5), high = factor * less_one.high;
    Real low = FMA(factor, log.low, F(excess)(factor, less_one.high, high));
    Pair rest = F(exact_sum)(HIGH(STIRLING_CONSTANT), F(stirling_rest)(x));
    og_bool leads = OG_TEST(high > rest.high);
    Pair sum = F(exact_sum)(WHERE(leads, high, rest.high), WHERE(leads, rest.high, high));
    return (Pair){sum.high, sum.low + low + (rest.low + LOW(STIRLING_CONSTANT))};
}

OG_LONG Real F(gamma)(Real x) {
    og_bool is_reflected = OG_TEST(x <= K(-0.5));
    Real a = WHERE(is_reflected, -x, x), divisor, near = F(lgamma_near_two)(a, &divisor);
    Pair far = F(lgamma_as_pair)(IF(a < K(2.5), K(3), IF(a > 250, K(250), a)));
    /* The reflection takes the root of 1 / gamma(-x) twice, since that may be out of range. */
    Real power = WHERE(is_reflected, K(-0.5), K(1));
    Pair log = {IF(a < K(2.5), near, far.high) * power, IF(a < K(2.5), K(0), far.low) * power};
    Real y = F(exp_of_pair)(log);
    divisor = IF(a < K(2.5), divisor, K(1));
    if (!OG_RARELY(is_reflected)) return y / divisor;
    Real sine = F(sin_of_fraction)(x);
    Real factor = WHERE(F(is_whole)(F(nearest_whole)(x) * K(0.5)), K(M_PI), K(-M_PI)) / (a * sine);
    return WHERE(is_reflected, IF(sine == 0, K(NAN), factor * divisor * y * y), y / divisor);
}

/* With x = 1 + v, the series near 1 has the zero of digamma as a factor. */
OG_LONG Real F(digamma)(Real x) {
    Real a = IF(x < 0, 1 - x, x), u = 1 / a, v = IF(a < 1, a, a - 1);
    Real near = (v - HIGH(DIGAMMA_ZERO) - LOW(DIGAMMA_ZERO)) * SERIES(v - K(0.5), DIGAMMA);
    Real far = F(log)(ABS(a)) - FMA(SERIES(u * u, DIGAMMA_TAIL), u, K(0.5)) * u;
    Real y = IF(a < 2, IF(a < 1, near - u, near), far);
    if (!OG_RARELY(OG_TEST(x < 0))) return y;
    Real t = x - F(nearest_whole)(x), cosine = F(sin_of_fraction)(K(0.5) - ABS(t));
    return IF(x < 0, IF(t == 0, K(NAN), y - cosine / (F(sin_of_fraction)(t) * K(M_1_PI))), y);
}

/* (p(a) - p(b)) / (a - b), for the polynomial p that has these terms after a 0. */
OG_INLINE Real F(secant)(Real a, Real b, const double *terms, int count) {
    Real value = K(0), slope = K(0);
#pragma GCC unroll 32
    for (int at = count - 1; at >= 0; at--) {
        value = FMA(value, a, K(terms[at]));
        slope = FMA(slope, b, value);
    }
    return slope;
}

/* digamma(a + b) - digamma(a), term by term, so that a small b does not cancel. */
OG_LONG Real F(digamma_rise)(Real a, Real b) {
    Real c = a + b, first = b / c / a + b / (c + 1) / (a + 1);
    Real u = 1 / (a + 2), v = 1 / (c + 2), fall = b * v * u;
    Real rest = FMA(F(secant)(u * u, v * v, TERMS(DIGAMMA_TAIL)), u + v, K(0.5));
    Real y = first + FMA(rest, fall, F(log1p)(b * u));
    og_bool is_usual = OG_TEST(a > 0) & OG_TEST(b + b > -a) & OG_TEST(c < K(INFINITY));
    return OG_RARELY(~is_usual) ? WHERE(is_usual, y, F(digamma)(c) - F(digamma)(a)) : y;
}

/* (n - 1)! u ** n, in an order that stays in range. */
OG_INLINE Real F(factorial_power)(Real n, Real u) {
    Real product = u;
    for (Real j = K(1); og_any(OG_TEST(j < n)); j += 1) product *= IF(j < n, j * u, K(1));
    return product;
}

/* n! times the sum of (x + k) ** -(n + 1) over all k from 0, for x >= 0. After the first terms,
 * the formula of Euler and Maclaurin gives the rest. */
OG_LONG Real F(power_sum)(Real n, Real x) {
    static const double bernoulli[] = {F(BERNOULLI)};
    Real sum = K(0), last = n + n + PICK(4, 10), steps = K(0);
    for (og_bool goes; og_any(goes = OG_TEST(x + steps < last)); steps += WHERE(goes, K(1), K(0))) {
        Real u = 1 / (x + steps);
        sum += WHERE(goes, F(factorial_power)(n, u) * (n * u), K(0));
    }
    Real u = 1 / (x + steps), series = K(0);
    OG_UNROLLED for (int k = sizeof bernoulli / sizeof *bernoulli - 1; k >= 0; k--)
        series = (series + K(bernoulli[k])) * ((n + K(2 * k)) * u) * ((n + K(2 * k + 1)) * u);
    return FMA(F(factorial_power)(n, u), FMA(n * u, K(0.5), series) + 1, sum);
}

/* Below 0, the terms of the sum on either side of x are two such sums, less those beyond 0. */
OG_LONG Real F(polygamma)(Real order, Real x) {
    og_bool is_valid = OG_TEST(order >= 1) & OG_TEST(order <= 170) & F(is_whole)(order);
    Real n = WHERE(is_valid, order, K(1)), sign = WHERE(F(is_whole)(n * K(0.5)), K(-1), K(1));
    Real t = x - F(nearest_whole)(x);
    Real y = sign * F(power_sum)(n, ABS(IF(x < 0, IF(t < 0, t + 1, t), x)));
    if (OG_RARELY(OG_TEST(x < 0))) {
        Real others = F(power_sum)(n, IF(t < 0, -t, 1 - t)) - F(power_sum)(n, 1 + ABS(x));
        y = IF(x < 0, y + others, y);
    }
    if (!OG_RARELY(~is_valid)) return y;
    return WHERE(is_valid, y, IF(order == 0, F(digamma)(x), K(NAN)));
}

/* The large terms of Stirling's formula cancel, so they are joined before they are computed. */
OG_LONG Real F(betaln)(Real a, Real b) {
    Real p = IF(a < b, a, b), q = IF(a < b, b, a);
    /* Where the poles of gamma(p) and gamma(p + q) cancel, it has the size of another. */
    og_bool has_poles = OG_TEST(q > 0) & OG_TEST(p + q <= 0) & F(is_whole)(p) & F(is_whole)(q);
    if (OG_RARELY(has_poles)) {
        Real other = WHERE(has_poles, 1 - p - q, p);
        p = IF(other < q, other, q), q = IF(other < q, q, other);
    }
    Real sum = p + q, own = F(lgamma)(p), growth = F(log1p)(p / q), log = F(log)(q);
    Real rests = F(stirling_rest)(q) - F(stirling_rest)(sum);
    Real y = own + (FMA(K(0.5) - q, growth, p) + rests - p * (log + growth));
    og_bool are_large = OG_TEST(p >= K(2.5)), are_small = OG_TEST(q < K(2.5)) | OG_TEST(sum < K(2.5));
    if (og_any(are_large)) {
        rests += F(stirling_rest)(p) + FMA(log, K(-0.5), K(0.9189385332046728));
        y = WHERE(are_large, FMA(K(0.5) - p, F(log1p)(q / p), rests - q * growth), y);
    }
    if (og_any(are_small)) {
        Real other = F(lgamma)(q); /* the poles of p and q outweigh that of their sum */
        y = WHERE(are_small, own + IF(other == K(INFINITY), other, other - F(lgamma)(sum)), y);
    }
    return WHERE(OG_TEST(q == K(INFINITY)) & OG_TEST(p > 0), -q, y);
}
