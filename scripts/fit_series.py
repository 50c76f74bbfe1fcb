"""Prints the coefficients that opgen_math.h gives to opgen_elementary.h, lowest power first."""

from mpmath import chebyfit, exp, log, mp, mpf, sqrt

mp.dps = 80
SLACK = mpf("1.01")  # an argument is reduced by a rounded quotient
NEAR_ZERO = mpf("1e-12")
LARGEST_S = (sqrt(2) - 1) / (sqrt(2) + 1)

# A function, its interval, and the terms for float32 and float64.
SERIES = {
    "EXP": (
        lambda r: (exp(r) - 1 - r) / r**2 if abs(r) > NEAR_ZERO else mpf(1) / 2,
        [-log(2) / 2 * SLACK, log(2) / 2 * SLACK],
        (5, 10),
    ),
    "LOG": (
        lambda z: (log((1 + sqrt(z)) / (1 - sqrt(z))) / sqrt(z) - 2) / z,
        [0, LARGEST_S**2],
        (3, 7),
    ),
}

for column, digits in enumerate((9, 17)):
    for name, (function, interval, terms) in SERIES.items():
        coefficients = reversed(chebyfit(function, interval, terms[column]))
        print(
            f"#define OG_{name}_SERIES", ", ".join(f"{float(c):.{digits}g}" for c in coefficients)
        )
