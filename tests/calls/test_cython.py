import itertools
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opgen
import support
from calls.arrays import FLOATS, INTEGERS, REALS, WRITABLE, assert_same
from calls.conftest import SPECS
from opgen._kernels.native import checking_bounds
from opgen_build.native.toolchain import Toolchain

pytestmark = pytest.mark.slow

HEADER = "double sum_of(const double *values, long count);\ndouble from_library(double);\n"
SOURCE = """
#include "mine.h"
double sum_of(const double *values, long count) {
    return count ? *values + sum_of(values + 1, count - 1) : 0;
}
"""


@pytest.fixture(scope="module")
def cy(builder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    (folder / "half.c").write_text("double from_library(double x) { return x / 2; }\n")
    command = [*Toolchain.find().command, "-shared", "-fPIC", "half.c", "-o", folder / "libhalf.so"]
    subprocess.run(command, cwd=folder, check=True)
    settings = f"""
        [tool.opgen.c]
        sources = ["c/mine.c"]
        libraries = ["half"]
        library_dirs = ['{folder}']
    """
    files = {"pyproject.toml": settings, "c/mine.h": HEADER, "c/mine.c": SOURCE}
    return builder((SPECS / "cython.yaml").read_text(encoding="utf-8"), files=files)


def edge_values(dtype):
    if dtype.kind == "f":
        return np.array([0, -0.0, 1, -1, 0.1, -7, 3, 1e30, 1e-30, np.inf, -np.inf, np.nan], dtype)
    limits = np.iinfo(dtype)
    return np.array(
        [v for v in (limits.min, limits.max, -7, -1, 0, 1, 3, 9) if v >= limits.min], dtype
    )


@pytest.mark.parametrize(
    "dtypes", [*((dtype, dtype) for dtype in (*INTEGERS, "f4", "f8")), ("u4", "i4")], ids=str
)
def test_division_is_numpys(cy, dtypes):
    a, b = edge_values(np.dtype(dtypes[0]))[:, None], edge_values(np.dtype(dtypes[1]))
    with np.errstate(all="ignore"):
        expected = a / b, a // b, a % b
    for actual, wanted in zip(cy.divide(a, b), expected, strict=True):
        assert_same(actual, wanted)


@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_division_in_place_writes_every_row(cy, dtype):
    x = np.array([[-(2**31), 9, -7]] * 4, dtype)
    k = np.array([-1, 0, 3, -2], dtype)
    *rows, first = cy.divide_rows(x, k)
    with np.errstate(all="ignore"):
        for actual, divide in zip(rows, (np.divide, np.floor_divide, np.remainder), strict=True):
            assert_same(actual, divide(x, k[:, None]))
        assert_same(first, x[:, 0] // k)


@pytest.mark.parametrize("dtype", [*REALS, np.dtype("c8"), np.dtype("c16")], ids=str)
def test_dimensions_and_t(cy, dtype):
    size = 4 if dtype in FLOATS[:2] else dtype.itemsize
    assert cy.inspect(np.zeros((1, 2, 3), dtype)).tolist() == [[2, 3, size, 6]]


@pytest.mark.parametrize("layout", WRITABLE)
def test_returns_start_as_zeros_and_return_ends_one_slice(cy, layout):
    x = np.tile(np.array([[1, 2, 3], [4, -1, 5], [-1, 6, 7]], "f4"), (700, 1))
    y, count = cy.positives(x, out=(layout(np.full_like(x, 9)), layout(np.full(2100, 9, "i4"))))
    assert y.tolist() == [[1, 2, 3], [4, 0, 0], [0, 0, 0]] * 700
    assert count.tolist() == [3, 1, 0] * 700


@pytest.mark.parametrize("row", [0, 50_000, -1])
def test_fail_from_any_thread(cy, row):
    opgen.set_num_threads(3)
    x = np.ones((100_000, 2), "f4")
    x[row, 1] = np.nan
    with pytest.raises(ValueError, match=r'^positives: a row has NaN: 100% "bad", return T é$'):
        cy.positives(x)
    assert cy.positives(np.ones_like(x))[1].min() == 2


def test_scratch_is_zeroed_and_private_to_a_thread(cy):
    opgen.set_num_threads(3)
    x = np.random.default_rng(0).integers(5, size=(20_000, 9), dtype="i4")
    assert_same(cy.histogram(x, 5), 2 * (x[..., None] == np.arange(5)).sum(1, dtype="i4"))
    assert cy.histogram(x[:2, :0], 0).shape == (2, 0)


def test_sizes_that_cannot_be(cy):
    with pytest.raises(ValueError, match=r"histogram: 'y' cannot have the dimensions \(-1,\)"):
        cy.histogram(np.zeros(1, "i4"), -1)
    with pytest.raises(ValueError, match="huge_scratch: a scratch array cannot have"):
        cy.huge_scratch(np.float32(1), -1)
    with pytest.raises(MemoryError, match="huge_scratch"):
        cy.huge_scratch(np.float32(1), 2**40)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 17.0),
        ({"skip": [0, 2]}, 4.0),
        ({"skip": ()}, 17.0),
        ({"mode": "twice"}, 34.0),
        ({"mode": "bare", "negate": True}, -17.0),
        ({"limit": 5}, 5.0),
        ({"limit": -0.0}, -0.0),
        ({"steps": -(2**40)}, 17.0 - 2**40),
    ],
)
def test_attributes(cy, options, expected):
    assert_same(cy.polynomial(2.0, (1, 2, 3), **options), expected)


def test_attributes_that_c_cannot_hold(cy):
    for name, value in ("steps", 2**63), ("skip", [2**63]):
        with pytest.raises(ValueError, match=f"^polynomial: .*{name}=.?{2**63}"):
            cy.polynomial(2.0, (), **{name: value})
    with pytest.raises(ValueError, match="polynomial: unknown mode"):
        cy.polynomial(2.0, (), mode="other")


def test_optional_tensors(cy):
    assert cy.extras([1.0, 2.0]).tolist() == [101, 102]
    assert cy.extras([1.0, 2.0], [10, 20], 5).tolist() == [36, 37]


def test_each_type_id_return_is_exact(cy):
    x = np.array([1, 2**62 + 1, 2])
    for index_type, value_type in itertools.product(["i2", "f2"], ["i8", "f8", "c16"]):
        index, value = cy.argmax_and_max(x, index_type, value_type)
        assert_same(index, np.array(1, index_type))
        assert_same(value, x[1].astype(value_type))
    assert cy.argmax_and_max(np.array([0.5, 0.25], "f4")) == (0, 0.5)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex(cy, dtype):
    x, z = np.array([1 + 2j, -3j], dtype), np.array(3 - 4j, dtype)
    y, size, same = cy.complex_parts(x, z)
    assert_allclose(y, (x.conj() * z + 1j + x.real) / z, rtol=4 * np.finfo(dtype).eps)
    assert (y.dtype, round(size, 5), same.dtype, same) == (dtype, 5, dtype, z)
    assert not np.isfinite(cy.complex_parts(x, 0)[0]).any()


@pytest.mark.parametrize("layout", WRITABLE)
def test_complex_in_place(cy, layout):
    z = layout(np.array([1 + 2j, 3 - 1j], "c8"))
    assert cy.rotate(z) is z
    assert z.tolist() == [-2 + 1j, 1 + 3j]


def test_bools_hold_0_or_1(cy):
    y, some = cy.logic([True, True, False, False], np.array([0.5, 0, 256, 0], "f4"))
    assert y.view("u1").tolist() == [1, 0, 0, 1]
    assert np.array(some).view("u1") == 1


def test_slices(cy):
    opgen.set_num_threads(3)
    x = np.arange(9 * 5000, dtype="f4").reshape(5000, 3, 3)
    expected = np.full_like(x, 7)
    expected[:, 0], expected[:, 1, 1:] = x[:, -1, ::-1], x[:, 0, :-1]
    y, ends = cy.slices(x)
    assert_same(y, expected)
    assert_same(ends, x[:, [1, 2], [0, 2]])


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_libc_math(cy, dtype):
    x = np.array([-2, 0.5, 3.0])
    expected = np.exp(-abs(x) / 2) + np.pi + np.minimum(x, 1) + abs(x) + x**2
    y = cy.mathematics(x.astype(dtype))
    assert y.dtype == dtype
    assert_allclose(y.astype("f8"), expected, rtol={2: 4e-3, 4: 1e-6, 8: 1e-15}[dtype.itemsize])


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_abs_of_integers(cy, dtype):
    assert_same(cy.magnitude(edge_values(dtype)), abs(edge_values(dtype)))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i8"])
def test_max_and_min_keep_nan(cy, dtype):
    x = np.random.default_rng(0).integers(-9, 9, (68, 67)).astype(dtype)
    if x.dtype.kind == "f":
        np.fill_diagonal(x, np.nan)
    top, low = cy.extremes(x)
    np.testing.assert_array_equal(top, x.max(-1))
    np.testing.assert_array_equal(low, x.min(-1))


def test_a_shifted_literal_has_64_bits(cy):
    assert cy.bit(np.arange(63, dtype="i4")).tolist() == [2**k for k in range(63)]


def test_names_that_c_also_has(cy):
    assert cy.names(1.0, [0.0, 2.0], 4, 8, True) == 16


def test_no_tensor_arguments(cy):
    assert_same(cy.series(4), np.arange(4) ** 2)


def test_c_from_a_source_and_a_library(cy):
    assert cy.from_c(np.arange(6.0).reshape(3, 2).T).tolist() == [3, 4.5]


def test_the_twin_with_bounds_checks(cy):
    opgen.set_num_threads(3)
    x = np.arange(300_000, dtype="f4").reshape(-1, 3)
    assert cy.pick(x[:1], 3) == 3  # unchecked, and now remembered
    with checking_bounds():
        assert_same(cy.pick(x, 2), x[:, 2])
        for rows, index in (x, 3), (x, -1), (x[:1], 3):
            with pytest.raises(IndexError, match=r"^pick: x\[i\] is out of bounds"):
                cy.pick(rows, index)
    assert cy.pick(x[:1], 4) == 4


def test_a_store_past_the_end(cy):
    with pytest.raises(IndexError, match=r"^histogram: counts\[x\[i\]\] is out of bounds"):
        cy.histogram(np.array([5], "i4"), 5)


def test_an_exception_in_a_body(cy):
    x = np.ones((300_000, 1), "f4")
    x[200_000:] = -1
    opgen.set_num_threads(1)
    with pytest.raises(KeyError, match="pick: not that one"):
        cy.pick(x, 0)
    opgen.set_num_threads(3)
    for _ in range(20):
        with pytest.raises(KeyError, match="pick: not that one"):
            cy.pick(x, 0)


def test_a_numpy_body_beside_it(native, plain):
    a, b = np.arange(24.0).reshape(2, 3, 4), np.arange(8.0).reshape(4, 2)
    assert_same(native.matmul(a, b), a @ b)
    assert_same(plain.matmul(a, b), a @ b)
    assert_same(opgen.grad(lambda a: native.matmul(a, b).sum())(a), np.ones((2, 3, 2)) @ b.T)


def test_the_manuals_native_gradient(builder):
    page = (support.ROOT / "docs" / "cython.md").read_text(encoding="utf-8")
    ops = builder(page.split("## A native gradient")[1].split("```")[1].removeprefix("yaml"))
    x, steps = np.array([1.0, -2, 3, 5]), np.subtract.outer(range(4), range(4))
    matrix = np.tril(0.5**steps)
    gradient = opgen.grad(lambda x: (ops.decay(x, 0.5) ** 2).sum() / 2)
    assert_allclose(gradient(x), matrix.T @ matrix @ x)
    assert_allclose(opgen.jvp(gradient, (x,), (x[::-1],))[1], matrix.T @ matrix @ x[::-1])


def write_ops(folder, bodies, more=""):
    (folder / "op_specs").mkdir()
    head = "  args: {x: tensor, mode: str}\n  returns: {y: tensor}\n  dtype_formats: float32\n"
    ops = (f"op{i}:\n{head}{more}  cython: |\n    {body}\n" for i, body in enumerate(bodies))
    (folder / "op_specs" / "ops.yaml").write_text("".join(ops))


def test_faults_point_into_the_spec(tmp_path):
    faults = {
        "y = <T>x + <T>missing": "missing",
        "y = x +* 2": "* 2",
        "y = x if mode == 'a' else unknown": "unknown",
        "y = mode": "mode",
        "return x": "return",
        "fail(x)": "fail",
        "y = [x]": "[x]",
        "y = min(max(<int>x, [0]), 2)": "2)",
        "y = x + (x & 1)": "x & 1",
        "y = round(x, 2)": "round",
        "t += x": "t",
        "for i in range(x / 2): pass": "x / 2",
        "y = 9 ** 9 ** 9": "9",
        "y = x < 2 ** 2000": "2 **",
    }
    write_ops(tmp_path, faults)
    done = support.opgen("check", cwd=tmp_path)
    places = [line.split(": ")[0] for line in done.stderr.splitlines() if ": error: " in line]
    assert places == [
        f"op_specs/ops.yaml:{6 * number}:{5 + body.index(spot)}"
        for number, (body, spot) in enumerate(faults.items(), 1)
    ], done.stderr
    assert done.returncode == 1
    assert "_og_" not in done.stderr


def test_a_missing_symbol(tmp_path):
    write_ops(
        tmp_path, ["y = from_library(x)"], "  extern: {mine.h: double from_library(double)}\n"
    )
    (tmp_path / "mine.h").write_text(HEADER)
    done = support.opgen("build", cwd=tmp_path)
    assert done.returncode == 1
    assert "from_library" in done.stderr
    assert "[tool.opgen.c]" in done.stderr
    assert "Traceback" not in done.stderr
