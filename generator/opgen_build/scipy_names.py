"""The functions of `scipy.special` that a formula has. `op` reads this without the compiler."""

OF_SCIPY = frozenset({
    "betaln", "digamma", "erf", "erfc", "erfcx", "erfinv", "expit", "gamma", "gammaln", "i0e",
    "i1e", "j0", "j1", "log_ndtr", "log_softmax", "logit", "logsumexp", "ndtr", "ndtri", "softmax",
    "xlog1py", "xlogy",
})  # fmt: skip
