"""What a body can say in Cython and not in Python. A declared variable keeps C's rules."""

import numpy as np
import pytest
import yaml

pytestmark = pytest.mark.slow

HEADER = """
#include <stdint.h>
typedef struct { double low, high; int64_t counts[1]; } span;
typedef int64_t length;
enum { FIRST = 3, SECOND };
static inline span span_of(double x) { return (span){x - 1, x + 1}; }
static inline int next_of(int *state) { return (*state)++; }
static inline length far(void) { return (length)1 << 40; }
static inline double twice(double x) { return 2 * x; }
static inline int is_odd(int k) { return 4 * (k % 2); }
static inline int64_t gap(const double *first, const double *end) { return end - first; }
"""
EXTERN = """
ctypedef struct span:  # a comment
    double low, high
    int64_t counts[1]
ctypedef int length
enum:
    FIRST, SECOND
span span_of(double x)
int next_of(int *state)
length far()
double doubled "twice" (double)
bint is_odd(int)
int64_t gap(const double *first,
            const double *end)
"""
X = [1.5, -2.0, 4.0]

# A body, and its result for X with k = 3 and u = 2**32 - 1.
CASES = [
    ("cdef int half = 7\nhalf /= 2\ny = half", 3),
    ("cdef uint8_t t = 250\nt += 10\ny = t", 4),
    ("cdef uint32_t h = u\ny = (h * 31 + 7) >> 4", (2**32 - 24) >> 4),
    ("y = (u * 1664525 + 1013904223) >> 16", (1013904223 - 1664525) >> 16),
    ("cdef uint64_t all = -1\ny = all == -1", 1),
    ("cdef int p = -7, q = 2\ny = p // q + p % q + p / q", -6.5),
    ("cdef float t = 16777216\nt += 1\ny = t", 2**24),
    ("cdef:\n    int p = 2.9  # cut\n    double q = (p +\n        0.5), r\nr = q\ny = r", 2.5),
    ("cdef double t; t = 2; y = t", 2),
    ("cdef double t\nif k < 0: t = 1\ny = t", UnboundLocalError),
    ("cdef double *p\nif k < 0: p = NULL\ny = p[0]", UnboundLocalError),
    ("cdef int e\ny = frexp(x[2], &e) + e", 3.5),
    ("t = x[0]\ny = modf(x[0], &t) + 10 * t", 10.5),
    ("y = ldexp(1, x[2])", 16),
    ("cdef double t[3]\nt = [1, 2, 3]\ny = t[k - 1]", 3),
    ("cdef int[2][2] t\nt[1][0] = 2.5\ny = t[1][0]", 2),
    ("cdef double t[3]\nt[:] = [1, 2, 3]\nfor v in t[:2]: y += v", 3),
    ("cdef double t[3]\nt[k] = 1", IndexError),
    ("cdef double t[2][4]\nt[1][k] = 5\ny = t[-1][-1]", 5),
    ("cdef const T *p = &x[1]\ny = p[-1] + (p + 1)[0] // 3", 2.5),
    ("p = &x[0]\nwhile p < &x[n]:\n    y += p[0]\n    p += 1", 3.5),
    ("y = gap(&x[0], &x[n]) + gap(&x[3:][0], &x[n])", 3),
    ("y = gap(&x[0], &x[n + 1])", IndexError),
    ("cdef const double[:] rest = x[1:]\ny = rest[-1] + rest.shape[0]", 6),
    ("a[:] = x\nb[:] = 1\na, b = b, a\nt = a\na = b\nb = t\ny = a[2] + 10 * b[2]", 14),
    ("a = a[1:]\ny = a[n - 1]", IndexError),
    ("m[...] = 2\nm[1] = 3\nm[0, 2:0:-1] = x[:2]\ny = m[..., 1][0] + m[-1][-1] + m[0, 2]", 2.5),
    ("row = m[1]\nrow[k] = 1", IndexError),
    ("y = <int>x[0] + <double>k / 2 + <T?>-1 + (k <<2) + (k < 4 > 1)", 14.5),
    ("y = <uint8_t>(k * 100) + <int64_t>x[0] ** 2", 46),
    ("y = sizeof(T) + sizeof(double *) + sizeof(x[0]) + sizeof(k)", 32),
    ("y = (1ULL << 63) / 2 + 5000000000LL * k + 7u", 2**62 + 15000000007),
    ("y = c'a' + 1", 98),
    ("for i from 0 <= i < n: y += x[i]\nfor j from 9 > j >= 0 by 4: y += j", 15.5),
    ("for w in (1, 2.5): y += w // 2", 1),
    ("q = divmod(k, 2)\ny = q[0] + 10 * q[1]", 11),
    ("if (t := k / 2) > 1: y = t", 1.5),
    ("with gil:\n    assert k > 3, 'small'", AssertionError),
    ("try:\n    t = x[0]\nfinally:\n    y = t", 1.5),
    ("with gil:\n    raise KeyError(f'{k} é')", KeyError),
    ("with gil:\n    y = sorted([x[0], x[1]])[0]", -2),
    ("with gil:\n    y = x[k]", IndexError),
    ("with cython.boundscheck(False):\n    y = cython.cdiv(-7, 2) + cython.cast(T, k)", 0),
    ("s = span_of(x[0])\ny = s.high // 2 + s.low / 0", np.inf),
    ("cdef span s\ncdef span *p = &s\np.low = 3\ns.counts[0] = 2.5\ny = s.low / p.counts[0]", 1.5),
    ("cdef int state = 0\na[next_of(&state)] += 5\ny = a[0] + 10 * state", 15),
    ("t = far()\ny = t", 2**40),
    ("y = doubled(k) // 4 + SECOND / FIRST * 3", 5),
    ("cdef double (*f)(double) noexcept nogil\nf = doubled\ny = f(k) // 0", np.inf),
    ("é = 2  # ü\ny = é ** k + max(k, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14)", 22),
    ("y = " + "(" * 150 + "k" + " + 1)" * 140 + ")" * 10, 143),
    ("y = x[0]" + " - k * 2" * 145, -868.5),
    ("y = is_odd(k) + is_odd(k)", 2),
    ("y = ~(k > 0) + ~(k < 0)", 1),
    ("f = 1\nfor i in range(1, 10 * k): f *= i\ny = f", OverflowError),
    ("k", 0),
]


def spec(body):
    return {
        "args": {"x": "tensor[..., n]", "u": "tensor", "k": "int"},
        "returns": {"y": "tensor"},
        "dtype_formats": "float64, uint32 -> float64",
        "scratch": {"a": "tensor[n]", "b": "tensor[n]", "m": "tensor[2, n]"},
        "extern": {"own.h": EXTERN},
        "cython": body,
    }


@pytest.fixture(scope="module")
def ops(builder):
    specs = {f"op{number}": spec(body) for number, (body, _) in enumerate(CASES)}
    files = {"c/own.h": HEADER, "pyproject.toml": '[tool.opgen.c]\ninclude_dirs = ["c"]'}
    return builder(yaml.safe_dump(specs, sort_keys=False, width=10**6), files=files)


@pytest.mark.parametrize("number", range(len(CASES)))
def test_cythons_own_syntax(ops, number):
    op, (body, expected) = getattr(ops, f"op{number}"), CASES[number]
    if isinstance(expected, type):
        with pytest.raises(expected, match=f"op{number}: "):
            op(X, np.uint32(2**32 - 1), 3)
    else:
        assert op(X, np.uint32(2**32 - 1), 3) == float(expected), body
