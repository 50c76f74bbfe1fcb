"""`jet` of traced NumPy code, and among the other transforms, against `jvp` over and over."""

import numpy as np
import pytest
import scipy.special

import opgen
import opgen_ops
from taylor.kit import check_against_jvp, check_nesting
from transforms import test_assignment as assignment
from transforms import test_complex as complex_values
from transforms import test_linalg_and_vectors as linalg
from transforms import test_numpy_functions as functions
from transforms.programs import X

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("text", functions.EXPRESSIONS)
def test_numpys_functions(text):
    tolerance = 1e-5 if "float32" in text else 1e-9
    check_against_jvp(functions.function(text), *functions.inputs(), tolerance=tolerance)


@pytest.mark.parametrize("text", linalg.EXPRESSIONS)
def test_linear_algebra_and_vectors(text):
    f, args = linalg.case(text)
    check_against_jvp(f, *args)


@pytest.mark.parametrize(
    "text", complex_values.IN_NUMPY + complex_values.FOURIER + complex_values.OTHERS
)
def test_complex_values(text):
    check_against_jvp(complex_values.function_of(text, np), complex_values.A, complex_values.B)


@pytest.mark.parametrize(
    "text",
    [text for text in assignment.KEPT[::3] + assignment.KEPT_IN_CONTROL_FLOW if "my." not in text],
)
def test_assignment(text):
    f = assignment.returning_y(assignment.K + assignment.SETS + text)
    check_against_jvp(f, X, order=2)


def test_a_result_that_no_term_reaches_can_take_traced_items():
    def f(x):
        y = np.where(x > 99, x, 0.0)
        y[0] = x[1] ** 3
        return y

    check_against_jvp(f, X)


def test_a_native_formula_with_loops():
    check_against_jvp(lambda x: opgen_ops.cum_prod(np.sin(x), 1), X)


def uneven(x):
    """Under vmap, the items take other branches and make other numbers of steps."""
    y = opgen.cond(x[0] > 0.4, lambda: np.log(x[0] - 0.4) * x, lambda: np.sqrt(0.4 - x[0]) + x)
    return opgen.while_loop(lambda c: c[0] < 2, lambda c: (2 * c[0], np.sin(c[1])), (x[0], y))[1]


NESTED = {
    "network": lambda x: np.tanh(opgen_ops.rms_norm(x @ np.tri(3), x)),
    "powers": lambda x: scipy.special.gammaln(x) ** x[0] / x.prod(),
    "polynomials": lambda x: np.linalg.det(np.outer(x, x * x) + np.diag(x)) * x,
    "solve": lambda x: np.linalg.solve(np.diag(x) + x, x[[2, 0, 0]]),
    "control": uneven,
}


@pytest.mark.parametrize("name", NESTED)
def test_it_nests_with_each_transform(name):
    check_nesting(NESTED[name], np.array([0.3, 0.5, 0.9]))
