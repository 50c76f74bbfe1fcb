"""Random shapes and layouts, which take a call down each of the engine's paths."""

import numpy as np

import opgen
from calls.arrays import LAYOUTS, WRITABLE, assert_same, clean

# Around the sizes at which the engine changes its path: vectors, short runs, tiles, split rows.
LENGTHS = [0, 1, 2, 3, 7, 8, 17, 64, 255, 256, 257, 1000, 2049, 8192, 32768, 32769, 40960, 70001]
SIZES = [0, 1, 1, 2, 2, 3, 3, 5, 5, 13, 13, 40, 40, 300, 3000]


class Cases:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def loop(self, row_size):
        while True:
            shape = tuple(self.pick(SIZES) for _ in range(self.rng.integers(4)))
            if np.prod(np.maximum(shape, 1)) * max(row_size, 1) <= 450_000:
                return shape

    def thinned(self, shape):
        """A shape that broadcasts to `shape`."""
        return tuple(size if self.rng.random() < 0.6 else 1 for size in shape)

    def array(self, shape, dtype):
        """Of small whole numbers, so that sums are exact in any order."""
        stored = self.thinned(shape) if self.rng.random() < 0.25 else shape
        values = np.asarray(self.rng.integers(-3, 4, stored)).astype(dtype)
        if np.dtype(dtype).kind == "c":
            values += 1j * self.rng.integers(-3, 4, stored)
        return np.broadcast_to(self.pick(LAYOUTS)(values), shape)

    def check(self, op, *args):
        """Gives the results for clean copies, having compared those for `args` with them."""

        def results(found):
            return found if isinstance(found, tuple) else (found,)

        opgen.set_num_threads(1)
        expected = results(op(*(clean(a) if isinstance(a, np.ndarray) else a for a in args)))
        for threads in 1, self.pick([2, 3, 8]):
            opgen.set_num_threads(threads)
            outs = tuple(self.pick(WRITABLE)(np.ones(e.shape, e.dtype)) for e in expected)
            actual = results(op(*args, out=self.pick([None, outs])))
            for found, wanted in zip(actual, expected, strict=True):
                assert_same(found, wanted)
        return expected
