/* The formula functions that NumPy lacks, for the NumPy form of a formula. They all compute in
 * float64, with the code that kernels use. */
#include "special.h"

#include <fenv.h>

#define OG_WIDEST 8
#define OG_WITH_BESSEL 1
#define OG_WITH_GAMMA 1
#define OG_WITH_GAUSSIAN 1
#include "opgen_vector.h"

typedef og_float64 on_vectors(og_float64 a, og_float64 b);

/* Lanes also compute what they do not use, so NumPy must not see the flags that they raise. */
static void apply(on_vectors *function, int arity, int is_wide, char **data, ptrdiff_t count,
                  const ptrdiff_t *steps) {
    fexcept_t flags;
    fegetexceptflag(&flags, FE_ALL_EXCEPT);
    for (ptrdiff_t first = 0; first < count; first += OG_LANES) {
        const int lanes = count - first < OG_LANES ? (int)(count - first) : OG_LANES;
        og_float64 operands[2] = {0};
        for (int at = 0; at < arity; at++)
            for (int j = 0; j < OG_LANES; j++) {
                const char *from = data[at] + (first + (j < lanes ? j : 0)) * steps[at];
                operands[at][j] = is_wide ? *(const double *)from : *(const float *)from;
            }
        const og_float64 result = function(operands[0], operands[1]);
        for (int j = 0; j < lanes; j++) {
            char *to = data[arity] + (first + j) * steps[arity];
            if (is_wide) *(double *)to = result[j];
            else *(float *)to = (float)result[j];
        }
    }
    fesetexceptflag(&flags, FE_ALL_EXCEPT);
}

static og_float64 og_sigmoid_float64(og_float64 a) {
    const og_float64 small = og_exp_float64(-OG_ABS(float64, a));
    return og_where_float64(OG_TEST(a >= 0), og_splat_float64(1), small) / (1 + small);
}

/* SciPy's name, ours, and the number of operands. */
#define EACH_FUNCTION(X)                                                                      \
    X(erf, erf, 1) X(erfc, erfc, 1) X(erfcx, erfcx, 1) X(erfinv, erfinv, 1) X(ndtr, ndtr, 1)  \
    X(log_ndtr, log_ndtr, 1) X(ndtri, ndtri, 1) X(expit, sigmoid, 1) X(logit, logit, 1)       \
    X(gamma, gamma, 1) X(gammaln, lgamma, 1) X(psi, digamma, 1) X(polygamma, polygamma, 2)    \
    X(betaln, betaln, 2) X(i0e, i0e, 1) X(i1e, i1e, 1) X(j0, j0, 1) X(j1, j1, 1)

#define OPERANDS_1 a
#define OPERANDS_2 a, b
#define LOOP(name, arity, is_wide)                                                            \
    static void name##_##is_wide(char **data, const ptrdiff_t *count, const ptrdiff_t *steps, \
                                 void *unused) {                                              \
        apply(name##_vectors, arity, is_wide, data, *count, steps);                           \
    }
#define LOOPS(name, own, arity)                                                               \
    static og_float64 name##_vectors(og_float64 a, og_float64 b) {                            \
        return og_##own##_float64(OPERANDS_##arity);                                          \
    }                                                                                         \
    LOOP(name, arity, 0) LOOP(name, arity, 1)
#define ENTRY(name, own, arity) {#name, arity, {name##_0, name##_1}},

EACH_FUNCTION(LOOPS)
og_special_function og_special_functions[] = {EACH_FUNCTION(ENTRY){NULL}};
