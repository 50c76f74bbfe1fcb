"""Short ways to write specs and to compare results."""

import numpy as np

import opgen

ROW = "tensor[..., n]"
FLOATS = ["float32", "float64"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
# The functions that test_special.py covers, each with the name of SciPy's.
SPECIAL = {"lgamma": "gammaln"} | {
    name: name
    for name in (
        "gamma", "digamma", "polygamma", "betaln", "erfinv", "erfcx", "ndtr", "log_ndtr", "ndtri",
        "logit", "xlogy", "xlog1py", "i0e", "i1e", "j0", "j1",
    )
}  # fmt: skip


def op(formula, args="x", returns="y", dtypes="float64", attributes=None, **keys):
    """In `args` and `returns`, a name that ends in : has the core dimension; ? is optional."""

    def declared(names):
        found = {}
        for name in names.split():
            kind = ROW if ":" in name else "tensor"
            found[name.rstrip(":?")] = {"dtype": kind, "default": None} if "?" in name else kind
        return found

    keys = {key.replace("_", "-") if "non_" in key else key: v for key, v in keys.items()}
    return {
        "args": declared(args) | (attributes or {}),
        "returns": declared(returns),
        "dtype_formats": dtypes,
        "formula": formula,
        **keys,
    }


def constant(*args, **keys):
    """An op with no backward kernel, which halves its build time."""
    return op(*args, non_differentiable=True, **keys)


def several(expressions, args="x", dtypes="float64", row=False, make=op, **keys):
    """One op with a return for each expression."""
    formula = "\n".join(f"y{index} = {text}" for index, text in enumerate(expressions))
    returns = " ".join(f"y{index}{':' * row}" for index in range(len(expressions)))
    return make(formula, args, returns, dtypes, **keys)


def gradient(function, *args, argnums=0):
    """Of the sum of the result."""
    return opgen.grad(lambda *values: function(*values).sum(), argnums)(*args)


def ulps(actual, expected):
    """Errors in units of the last place of `actual`. An unmatched NaN or infinity counts as inf."""
    with np.errstate(all="ignore"):
        expected = np.asarray(expected, np.float64)
        rounded = expected.astype(actual.dtype)
        size = np.minimum(np.abs(rounded), np.finfo(actual.dtype).max / 2)
        errors = np.abs(actual - expected) / np.spacing(size)
    same = (actual == rounded) | (np.isnan(actual) & np.isnan(rounded))
    return np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))


def assert_same(actual, expected):
    """Equal in shape, dtype and value."""
    np.testing.assert_array_equal(actual, expected, strict=True)


def assert_close(actual, expected, rtol=1e-13, atol=0.0, note=""):
    assert np.shape(actual) == np.shape(expected), note
    np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, err_msg=note)
