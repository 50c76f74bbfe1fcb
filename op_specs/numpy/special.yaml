# The ufuncs of scipy.special, and the engine's own of the same names.

_erf: &unary
  args: {x: tensor}
  returns: {y: tensor}
  formula: y = erf(x)

_erfc: {<<: *unary, formula: y = erfc(x)}
_expit: {<<: *unary, formula: y = sigmoid(x)}

# To keep installing short, these have one kernel, and their derivatives run as NumPy code.
_erfcx: &rare {<<: *unary, dtype_formats: float64, derivatives: 0, formula: y = erfcx(x)}
_erfinv: {<<: *rare, formula: y = erfinv(x)}
_ndtr: {<<: *rare, formula: y = ndtr(x)}
_log_ndtr: {<<: *rare, formula: y = log_ndtr(x)}
_ndtri: {<<: *rare, formula: y = ndtri(x)}
_logit: {<<: *rare, formula: y = logit(x)}
_gamma: {<<: *rare, formula: y = gamma(x)}
_gammaln: {<<: *rare, formula: y = gammaln(x)}
_psi: {<<: *rare, formula: y = digamma(x)}
_i0e: {<<: *rare, formula: y = i0e(x)}
_i1e: {<<: *rare, formula: y = i1e(x)}
_j0: {<<: *rare, formula: y = j0(x)}
_j1: {<<: *rare, formula: y = j1(x)}

_xlogy: &binary
  <<: *rare
  args: {a: tensor, b: tensor}
  formula: y = xlogy(a, b)

_xlog1py: {<<: *binary, formula: "y = xlog1py(a, b)"}
_polygamma:
  <<: *binary
  formula: y = polygamma(a, b)
  examples:
    - a=2, b=tensor[3].in_range(0.5, 4)
# Only its native slope keeps its digits where one operand is far larger than the other.
_betaln: {<<: *binary, derivatives: 1, formula: "y = betaln(a, b)"}
