"""Every form of the formula language: a signature, a formula, and its Python if that differs."""

ROW, GRID = "x[n] -> y[n]", "a[m,n] -> y[m,n]"
TO_SCALAR, OF_GRID = "x[n] -> y", "a[m,n] -> y"

EXAMPLES = [
    (
        "x[n] w[k] -> y[n-k+1]",
        "y[i] = sum(x[i + j] * w[j] for j in range(k))",
        "y = np.correlate(x, w)",
    ),
    (
        "u[m,n] -> y[m-2,n-2]",
        "y = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]",
    ),
    (
        "logits[n] label:int64 skip=int -> loss",
        "loss = 0 if label == skip else logsumexp(logits) - logits[label]",
    ),
    ("x[m,n] w[m] eps=float -> y[m,n]", "y = (x - mean(x)) * rsqrt(var(x) + eps) * w[:, None]"),
    ("x[k] z[!n,k] b[!n] -> s", "s = sum(exp(-sum((x - z) ** 2, axis=-1)) * b)"),
    ("x[n] ids[n]:int32 top=int -> y[top]", "y[ids[i]] += x[i]", "np.add.at(y, ids, x)"),
    (
        "a[n] x[n] -> h[n]",
        "h[t] = x[t] + (a[t] * h[t - 1] if t > 0 else 0)",
        "for t in range(n): h[t] = x[t] + (a[t] * h[t - 1] if t > 0 else 0)",
    ),
    ("a[3,3] -> d", "d = dot(a[0], cross(a[1], a[2]))", "d = np.linalg.det(a)"),
    (
        "x[d] cos[d//2] sin[d//2] -> y[d]",
        """
        a, b = x[:d // 2], x[d // 2:]
        y = concatenate([a * cos - b * sin, b * cos + a * sin])
        """,
    ),
    (
        "q[n,d] k[n,d] v[n,d] -> o[n,d]",
        """
        for i in range(n):
            o[i] = softmax(k[:i + 1] @ q[i] / sqrt(d)) @ v[:i + 1]
        """,
    ),
    (
        "start[n] speed[n] steps=int -> u[n]",
        """
        u, before = start.copy(), start.copy()
        for _ in range(steps):
            u, before = 2 * u - before + speed**2 * (roll(u, 1) - 2 * u + roll(u, -1)), u
        """,
    ),
    (
        "m e -> angle",
        """
        e = 0.9 * sigmoid(e)
        angle = m
        for _ in range(50):
            step = (angle - e * sin(angle) - m) / (1 - e * cos(angle))
            angle -= step
            if abs(step) < 1e-7:
                break
        """,
    ),
]

ARRAYS = [
    ("a[m,n] v[n] -> y[m,n]", "y = a * v + a[:, :1] - a[:1] + a.T[0][:, None]"),
    ("a[2,2,1,2,2,1,2,n] -> y[n,2,1,2,2,1,2,2]", "y = a.T + sum(a, axis=(0, 2)).mean()"),
    ("v[3] -> y[3]", "a, b, c = v\ny = [b * c, c * a, a * b]"),
    ("v[3] -> y[2,3]", "y = array([[v[0], 1, 2], v[::-1]])"),
    ("p[4] q[4] -> y[4]", "(a, b), (c, d) = p.reshape(2, 2)\ny = array([a, -b, c * d, 0]) * q"),
    (ROW, "y = [x[i] * i for i in range(n)]"),
    ("x[n] -> y[n,n]", "y = [[a - b for a in x] for b in x]"),
    (TO_SCALAR, "y = sum(array([v * v for v in x if v > 0]) * 2)"),
    (OF_GRID, "y = len(a) + 10 * a.shape[1] + 100 * a.size + a.ndim + prod(a.shape) + a[0].size"),
    ("a[m,n] -> y[n,m]", "y = a.T + a.transpose() + a.transpose(1, 0) + transpose(a, (1, 0))"),
    ("a[m,n] -> y[n,m]", "y = a.reshape(n, m) + reshape(a.T, (n, -1)) + a.reshape((-1, m))"),
    ("a[m,n] -> y[m*n]", "y = (a * a[:, :1]).reshape(-1)"),
    ("x[d] -> y[d]", "y = (x.reshape(2, d // 2) * [[1], [-1]]).T.reshape(d)"),
    ("x[n] -> y[n]:int8", "y = (x * 20).astype(int8) * 5 + x.astype(bool)"),
    ("x[n] -> y[n]", "y = x.astype(float32) * 3 + x.astype(np.float16) + x.astype(int)"),
    ("x[n]:float32 -> y:float32", "y = sum(x.astype(float64) + 1e9) - 1e9 * n"),
    ("a[m,n] -> y[n] z[m] s", "y, z, s = a.sum(0), a.max(axis=1), a.mean() + a.std() + a.argmin()"),
    (ROW, "y = x\nfor v, w in [(1, 2.0), (3, 0.5)]:\n    y = y * w + v"),
    (ROW, "t = [0.0] * 3\nfor i in range(3):\n    t[i] = x[i]\ny = x * sum(t)"),
    ("x[n] w=tuple[float] -> y[n]", "y = sum(x * v + i for i, v in enumerate(w)) + len(w)"),
    ("x[n] w=tuple[float] -> y", "y = x[:len(w)] @ w + w[-1] + w[int(abs(x[0]) > 1)]"),
]

INDICES = [
    (TO_SCALAR, "y = x[0] + x[-1] + x[n // 2] + x[-n] + x[int(abs(x[1])) % n]"),
    (TO_SCALAR, "a, b = x[..., 0], x[1, ...]\ny = a\nfor v in x:\n    y = y * b + v"),
    ("x[n] i:int64 j:uint8 -> y", "y = x[i] + x[-i] + x[j] + x[i - j]"),
    (ROW, "y = x[::-1] + x[:] + x[...] + x[None][0] + x[-n:n + 5]"),
    (TO_SCALAR, "y = sum(x[1::2]) + sum(x[-2::-3] ** 2) + sum(x[5:2]) + sum(x[3:-100:-1] ** 3)"),
    ("x[n] i:int64 j:int64 -> y", "y = sum(x[i:j + 2]) + 3 * sum(x[j::i + 1]) + sum(x[:j:-i - 1])"),
    ("x[n] i:int64 -> y", "t = x[i - 2:]\ny = t @ arange(len(t))"),
    ("a[m,n,k] -> y[m,1,k]", "y = a[:, None, 1] + a[..., 0, None, :] + a[:, -1:]"),
    ("x[n] ids[m]:int64 -> y[m]", "y = x[ids] + x[-1 - ids] + x[[0, 2, 1]][ids % 3]"),
    (
        "a[m,n] ids[k]:int64 -> y[k] z[m,k] w[k,k]",
        "y, z, w = a[ids, ids], a[:, ids], a[ids[:, None], ids]",
    ),
    ("a[m,n,d] ids[k]:int64 -> y[k,n] z[m,k]", "y, z = a[ids, :, ids], a[:, ids, 1]"),
    (ROW, "y = x.copy()\ny[y < 0] = 0"),
    (ROW, "y = x.copy()\nm = y > 0.2\ny[m] = log(y[m]) + 1\ny[~m] *= 2"),
    (TO_SCALAR, "y = mean(x[x > -9]) + sum(x[x > 0]) + len(x[x < 0]) + max(x[x > -9] ** 2)"),
    (
        OF_GRID,
        "y = sum(a[a > 0]) + sum(a[a[:, 0] > 0]) + sum(a[:, a[0] > 0] ** 2) + var(a[a > -9])",
    ),
    (ROW, "t = x[x > 0]\ny[:len(t)] = t"),
    (ROW, "y[x > 0] = arange(sum(x > 0))"),
    (GRID, "y[a[:, 0] > 0] = 1\ny[1:, ::2] += a[:-1, ::2]\ny[-1][0] = 5\ny[..., -1] = a[:, 0]"),
    ("x[n] ids[n]:int64 -> y[n]", "y[ids] = x"),
    (ROW, "y = x.copy()\ny[1:] = y[:-1]\ny[:-1] += y[1:]\ny[::-1] = y\ny[:] = y - mean(y)"),
    (ROW, "y = x.copy()\nfor i in range(n // 2):\n    y[i], y[-1 - i] = y[-1 - i], y[i]"),
    (ROW, "for i in range(n):\n    y[i] = x[i - 1] + x[(i + 1) % n]"),
    (ROW, "for i in range(n):\n    y[i] = x[i + 1] if i + 1 < n and x[i + 1] > 0 else -1"),
    (
        "x[d] -> y[d]",
        "for i in range(d // 2):\n    y[2 * i], y[2 * i + 1] = x[2 * i + 1], -x[2 * i]",
    ),
]

INDEX_NOTATION = [
    ("a[m,n] b[n,k] -> y[m,k]", "y[i, j] = sum(a[i, p] * b[p, j] for p in range(n))", "y = a @ b"),
    ("a[m,n] -> y[n,m]", "t[i, j] = 2 * a[j, i]\ny = t", "y = 2 * a.T"),
    (
        "a[m,n] -> y[m]",
        "y[i] += a[i, 0]\nt[i] = a[i] * 2\ny[i] += sum(t[i])",
        "y = a[:, 0] + 2 * a.sum(1)",
    ),
    (ROW, "t[i] = x[i] + (t[i - 1] if i else 0)\ny = t", "y = np.cumsum(x)"),
    ("x[n] -> y[n+1]", "y[i + 1] = x[i]", "y[1:] = x"),
    ("x[n] w[k] -> y[n+k-1]", "y[i + j] += x[i] * w[j]", "y = np.convolve(x, w)"),
    ("a[n,d] ids[n]:int64 top=int -> y[top,d]", "y[ids[i]] += a[i]", "np.add.at(y, ids, a)"),
    ("x[n] -> y[n,n]", "y[i, i] = x[i]", "y = np.diag(x)"),
    (
        "x[n] -> y[4]:int64",
        "y[int(clip(x[i] + 2, 0, 3))] += 1",
        "y = np.bincount(clip(x + 2, 0, 3).astype(int), minlength=4)",
    ),
]

STATEMENTS = [
    (TO_SCALAR, "s = 2.0\nf = lambda v: v * s * n\ny = sum(f(s) + f(n) for s in x for n in x)"),
    (TO_SCALAR, "s = 2\ng = (v * s for v in x if v > 0)\ns = 3\nif n > 1:\n    y = sum(g)"),
    (
        GRID,
        """
        for i in range(n):
            if not n >= 1:
                y[:, ::2] = (a[:, 0][:, None] + a).T.reshape(m, n)[:, ::-2]
        y += a
        """,
    ),
    (TO_SCALAR, "def at(f):\n    return f(2)\ny = sum(at(lambda k: k * s) for s in x)"),
    (
        "x[n] -> y:bool z:bool",
        "y = any(x[i] < 9 for i in range(99))\nz = all(x[i] > 9 for i in range(99))",
    ),
    (
        "x[n]:uint8 -> h:uint64",
        "t = 14695981039346656037\nfor v in x:\n    t = (t ^ uint64(v)) * 1099511628211\nh = t",
    ),
    (
        "k[n]:int64 -> y[n]:int64",
        "a = zeros(n, dtype=int8)\nfor _ in range(3):\n    a += 99 * k\ny = a",
    ),
    (ROW, "h = 0\nfor i in range(n):\n    h = 0.5 * h + x[i]\n    y[i] = h"),
    (ROW, "h = 0\nfor i in reversed(range(1, n, 2)):\n    h += x[i]\n    y[i] = h"),
    (ROW, "for i in range(n - 1, -1, -3):\n    y[i] = i"),
    ("a[m,n] -> y[n]", "h = 0\nfor row in a:\n    h = tanh(h + row)\ny = h"),
    ("x[n] w[k] -> y", "for i, (a, b) in enumerate(zip(x, w), 1):\n    y += a * b / i"),
    (TO_SCALAR, "s, top = 0, -inf\nfor v in x:\n    s -= v\n    top = max(top, v)\ny = s * top"),
    (
        TO_SCALAR,
        """
        for v in x:
            if v < 0:
                continue
            elif v > 1.5:
                break
            else:
                pass
            y += v
        """,
    ),
    (TO_SCALAR, "for i in range(n):\n    if x[i] > 1:\n        break\ny = i"),
    (ROW, "for i in range(n):\n    if x[i] > 1:\n        break\ny[i] = 1"),
    (
        "v:int64 -> y:int64",
        "v += 1\nwhile v != 1:\n    v = v // 2 if v % 2 == 0 else 3 * v + 1\n    y += 1",
    ),
    ("x -> y", "y = 1 + abs(x)\nwhile True:\n    y /= 2\n    if y < 0.1:\n        break"),
    (
        ROW,
        """
        for i in range(n):
            j = i
            while j > 0 and x[j] < 0.5:
                j -= 1
            y[i] = j
        """,
    ),
    (
        GRID,
        """
        for i in range(m):
            for j in range(min(i + 1, n)):
                if a[i, j] > 0:
                    y[i, j] = a[i, j]
                else:
                    y[i, j] = -j
        """,
    ),
    (
        ROW,
        """
        if sum(x) > 0:
            t = x * 2
        elif x[0] > 0:
            t = sort(x)
        else:
            t = -1
        y = t + x
        """,
    ),
    (
        ROW,
        """
        ends = arange(n)
        for i in range(n):
            for j in range(ends[i] // 2, ends[i]):
                ends[i] = 0
                y[j] += x[i]
        """,
    ),
    (ROW, "y = where(x > 0, prod(x[:, None] + sum(x[:, None] * x, axis=1) / 99, axis=1), 0.0)"),
    (TO_SCALAR, "t = x[:2] if x[0] > 0 else x\ny = sum(t) + len(t)"),
    (TO_SCALAR, "t = x\nwhile len(t) > 1:\n    t = t[:-1] + 0.5 * t[1:]\ny = t[0]"),
    ("x[n] i:int64 -> y", "t = zeros(i + 2)\nt[i] = x[0]\ny = sum(cumsum(t + 1))"),
    (
        ROW,
        "a, b = x.copy(), -x\nfor i in range(3):\n    a[i] += b[0]\n    a, b = b, a\ny = a - 2 * b",
    ),
    (ROW, "t = x.copy()\nu = t * 2\nt[0] = 9\ny = t + u"),
    (ROW, "def f(a, b=2, *, c=1):\n    return a * b + c * n\ny = f(x) + f(x, c=3) + f(1, b=x)"),
    (
        TO_SCALAR,
        """
        def find(v):
            for i in range(len(v)):
                if v[i] > 0.5:
                    return i, v[i]
            return -1, 0.0
        at, value = find(x)
        y = at + value
        """,
    ),
    (ROW, "def twice(f, v):\n    return f(f(v))\ny = twice(lambda v: v * v - 1, x)"),
    (
        ROW,
        """
        def filled(v):
            t = zeros(n)
            t[1:] = v
            return t
        y = filled(x[0]) + filled(x[1])
        """,
    ),
    (ROW, "if any(isnan(x)):\n    fail('no NaN {here}')\ny = x[::-1]"),
    (
        "x[n] w[n]? mode=str -> y[n]",
        """
        y = cumsum(x)
        if w is not None and mode == 'a':
            for i in range(n):
                y[i] *= w[i]
        """,
    ),
    ("x[n] -> y[n] z[n] s:bool", "y[0] = x[1]\nz = y\ns = x[0] > 0"),
    (TO_SCALAR, "for i in range(n):\n    for j in range(i):\n        y += x[i] * x[j]"),
    (
        "a[k,k] b[k] -> x[k]",
        """
        u, c = a + 10 * eye(k), b.copy()
        for i in range(k):
            for r in range(i + 1, k):
                f = u[r, i] / u[i, i]
                u[r, i:] -= f * u[i, i:]
                c[r] -= f * c[i]
        for i in reversed(range(k)):
            x[i] = (c[i] - u[i, i + 1:] @ x[i + 1:]) / u[i, i]
        """,
    ),
    (
        "r[n] -> a[n]",
        """
        a[0] = 1
        for k in range(1, n):
            a[:k + 1] = a[:k + 1] + tanh(dot(a[:k], r[k:0:-1])) / k * a[:k + 1][::-1]
        """,
    ),
]
STATEMENTS += [
    (
        "x[n] -> y z",
        """
        for i in range(n):
            while z < i:
                z += 1
                if x[i] < -1.5:
                    break
            else:
                if x[i] > 1.2:
                    y = x[i]
                    break
                continue
            z += 0.5
        else:
            y = -x[0]
        """,
    ),
]
STATEMENTS += [
    (
        "x[n] -> y z:int64",
        """
        assert n > 1, "two points"
        for i in range(n):
            for j in range(i):
                if x[i] * x[j] < -1:
                    return x[i] / x[j], divmod(i, 2)[0] + ord("a")
        y = scipy.special.gammaln(1 + x[0] ** 2) + special.softmax(outer(x, x))[0, 1]
        if x[0] > 0:
            return
        if x[1] > 99:
            raise ValueError(f"{x[1]} is too large")
        y, z = y * x[1], -1
        """,
        """
        from scipy import special
        pairs = [(i, j) for i in range(n) for j in range(i) if x[i] * x[j] < -1]
        y = special.gammaln(1 + x[0] ** 2) + special.softmax(outer(x, x))[0, 1]
        y, z = (y, 0) if x[0] > 0 else (y * x[1], -1)
        for i, j in pairs[:1]:
            y, z = x[i] / x[j], i // 2 + 97
        """,
    ),
    (ROW, "if x[0] < 0:\n    return x[::-1]\nreturn x * x", "y = x[::-1] if x[0] < 0 else x * x"),
]

_REDUCTIONS = """
    sum prod mean max min argmax argmin any all var std norm logsumexp nansum nanmean nanvar nanstd
    nanmax nanmin
"""


def _reduction(name):
    holes = "where(a > 1.3, nan, a)" if name.startswith("nan") else "a"
    operand = {"any": "a > 1.5", "all": "a > -1.5"}.get(name, holes)
    formula = f"""
        b = {operand}
        y, z, w = {name}(b), {name}(b, axis=0), {name}(b, axis=-1, keepdims=True)
        g = {name}(b[i, j] for i in range(m) for j in range(n) if (i + j) % 3 != 1)
        r = {name}(row[:2] for row in b)
        """
    return "a[m,n] -> y z[n] w[m,1] g r[2]", formula


REDUCTIONS = [
    *map(_reduction, _REDUCTIONS.split()),
    (
        "a[m,n,k] -> y[n] z[1,1,1]",
        "y, z = var(a, axis=(0, 2), ddof=1), std(a, keepdims=True, ddof=2)",
    ),
    (GRID, "y = a / sum(a * a, axis=0) - max(a, axis=1, keepdims=True)"),
    (TO_SCALAR, "y = max(x[0], x[1], 0) + min(x[0], 2) + max(n, 3) + np.max(x, 0) + np.sum(x, 0)"),
    (TO_SCALAR, "y = norm(x, 1) + np.linalg.norm(x, inf) + norm(x, 2)"),
    (
        "x[n]:int8 -> y:int64 z",
        "y, z = sum(x * 50) + prod(x[:3] + 100) + nanmax(x), mean(x) + var(x)",
    ),
    ("a[m,n] v[n] -> y[m]", "s = a @ v\np = exp(s - max(s))\ny = p / sum(p)"),
]

ALONG = [
    *(
        (
            "a[m,n] -> y[m,n] z[m,n] w[n]",
            f"y, z, w = {name}(a, axis=0), {name}(a, axis=-1), {name}(a[0])",
        )
        for name in ("cumsum", "cumprod", "flip", "sort", "argsort", "softmax", "log_softmax")
    ),
    ("a[m,n] -> y[m*n] z[m,n]", "y, z = cumsum(a > 0), flip(a)"),
    ("a[m,n] -> y[m,n-1] z[m-2,n]", "y, z = diff(a), diff(a, 2, axis=0)"),
    ("a[m,n] i:int64 -> y[m,n]", "y = roll(a, 1) + roll(a, -i, 0) + roll(a, (2, 30), (0, 1))"),
    ("x[n] -> y[n] z[n]:int64", "t = where(x > 1, nan, round(x))\ny, z = sort(t), argsort(t)"),
    (
        "x[n] v[m] -> y[m]:int64 z:int64",
        "t = sort(round(x))\ny, z = searchsorted(t, round(v), 'right'), searchsorted(t, 0)",
    ),
    (
        "x[n] f[n] v[m] -> y[m] z",
        "t = sort(x)\ny, z = interp(2 * v, t, f), interp(t[1], t, f) + interp(9, t, f, right=3)",
    ),
]

PRODUCTS = [
    (
        "a[m,n] b[n,k] -> y[m,k] u[m] v[k] s",
        "y, u, v, s = a @ b, a @ b[:, 0], a[0] @ b, a[0] @ a[1]",
    ),
    ("a[2,m,n] b[n,k] -> y[2,m,m]", "y = a @ b @ dot(b.T, a[0].T)"),
    ("x[n] w[k] -> y[n,k] s", "y, s = outer(x, w), dot(x, x) + dot(2, w[0]) + x.dot(x)"),
    ("a[n,3] v[3] -> y[n,3]", "y = cross(a, v)"),
    (OF_GRID, "y = trace(a) + trace(a, 1) + trace(a.T, -2)"),
    (
        "a[m,n] b[n,k] -> y[k,m] s t[m]",
        "y, s, t = einsum('ij,jk->ki', a, b), einsum('ij,ij', a, a), einsum('...j,jk,jk', a, b, b)",
    ),
    ("a[n,n]:int32 -> y[n]:int32 z[n,n]:bool", "y, z = einsum('ii->i', a @ a), (a > 1) @ (a > 1)"),
]

MAKING = [
    (GRID, "y = zeros((m, n)) + ones(n) + full((m, 1), 2.5) + empty(a.shape) + eye(m, n, 1)"),
    (GRID, "y = zeros_like(a) + ones_like(a, int32) + full_like(a, a[0, 0]) + empty_like(a[0])"),
    (ROW, "t = zeros(n, dtype=int8)\nt[:] = x * 9\nt[0] += 1\ny = t * 30"),
    (ROW, "y = arange(n) + arange(2, n + 2) + arange(0, -2 * n, -2) + arange(0, n / 2, 0.5)"),
    (ROW, "y = linspace(0, x[0], n) + linspace(-1, 1, n, endpoint=False)"),
    ("x[n] -> y[2,n] z[n,3]", "y, z = stack([x, 2 * x]), np.stack((x, -x, x * x), axis=-1)"),
    (
        "a[m,n] -> y[2*m,n] z[m,n+1] w[n+1]",
        """
        y, z = concatenate([a, -a]), concatenate((a, a[:, :1]), axis=1)
        w = concatenate([[1], a[0]])
        """,
    ),
    (
        "a[m,n] -> y[m+2,n+2] z[m+1,n+5]",
        "y, z = pad(a, 1), pad(a, ((1, 0), (2, 3)), constant_values=7)",
    ),
    *(
        ("x[n] -> y[n+22]", f"y = pad(x, (2, 20), mode='{mode}')")
        for mode in ("edge", "wrap", "reflect", "symmetric")
    ),
    (GRID, "y = tril(a) + 2 * triu(a, 1) + tril(a, -2)"),
]

SCALARS = [
    (ROW, "y = np.clip(x[::-1], 0, None) + x.clip(max=0.5) + clip(x, -1, 1)"),
    (
        "x[n]:float32 eps=float -> y:float32",
        """
        a = array([0.1, 0.2, 0], float64)
        a[1], a[2:] = eps, [0.3]
        y = (sum(a) - 0.401) * 1e9 + 1
        """,
    ),
    (
        TO_SCALAR,
        "y = int(x[0] * 9) + float(n) / 2 + bool(x[1] > 0) + int(2.5) + min(x[2], float('inf'))",
    ),
    (ROW, "y = relu(x[::-1]) + silu(x) + np.pi * math.e"),
    (TO_SCALAR, "y = x[math.floor(abs(x[0])) % n] + math.ceil(x[1]) + math.log(2 + abs(x[2]), 3)"),
    (ROW, "for i in range(n):\n    y[i] = sin(x[i] * i) + (i % 3) ** 2 + np.exp(-i) + i // 2"),
    (
        "x[n]:float32 -> y[n]:float32",
        "h = 0\nfor i in range(n):\n    h = tanh(h + x[i]) ** 2\n    y[i] = h",
    ),
    ("x[n]:float32 -> y[n]:float32", "y = pad(x, 1)[2:] + roll(x, 1) * arange(n)"),
    ("x[n]:bool -> y[n]:bool s:int64", "y[1:] = x[1:] != x[:-1]\ns = sum(y) + argmax(x)"),
]
# These compute in 16 bits, which rounds at every step.
HALVES = [
    (ROW, "h = x.astype(float16)\ny = (h * h + 0.1) / 3 - sqrt(abs(h)) + h * int8(3) * int16(3)"),
    (
        "x[n] -> y[n] s",
        """
        h, total = zeros(n, float16), float16(0)
        for i in range(n):
            h[i] = x[i] if x[i] > 0 else h[i - 1] + x[i]
            total += h[i] * 100
        h += x
        y, s = sort(h) * 0.3 + cumsum(h), total + sum(h) + max(h) / 7 + h @ h
        """,
    ),
]

_GROUPS = (
    "EXAMPLES", "ARRAYS", "INDICES", "INDEX_NOTATION", "STATEMENTS", "REDUCTIONS", "ALONG",
    "PRODUCTS", "MAKING", "SCALARS", "HALVES",
)  # fmt: skip
FORMS = {
    f"{group.lower()}{number}": (signature, texts[0], texts[-1])
    for group in _GROUPS
    for number, (signature, *texts) in enumerate(globals()[group])
}
_ATTRIBUTES = {"top": 3, "skip": 1, "eps": 1e-3, "steps": 3, "w": (0.5, -2.0), "mode": "a"}
# Sizes below and above those of a vector, with the loop dimensions to go with them.
SIZES = [
    ({"m": 4, "n": 5, "k": 3, "d": 6} | _ATTRIBUTES, (2, 9)),
    ({"m": 19, "n": 37, "k": 5, "d": 34} | _ATTRIBUTES, ()),
]
