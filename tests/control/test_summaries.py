"""The summary ops, as TensorBoard's own reader finds them."""

import io
import itertools
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import opgen
from opgen_ops import HistogramSummary, ImageSummary, ScalarSummary, TensorSummary

pytest.importorskip("tensorboard")
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import (
    STORE_EVERYTHING_SIZE_GUIDANCE,
    EventAccumulator,
)
from tensorboard.util.tensor_util import make_ndarray

scalar, histogram = ScalarSummary(), HistogramSummary()
image, tensor = ImageSummary(), TensorSummary()
X = np.arange(1.0, 7).reshape(2, 3)


def read(folder):
    return EventAccumulator(str(folder), STORE_EVERYTHING_SIZE_GUIDANCE).Reload()


def recorded(folder, function, *args):
    with opgen.SummaryRecord(folder) as record:
        function(*args)
        record.record(7)
    return read(folder)


def curve(events, name):
    return [(each.step, each.value) for each in events.Scalars(name)]


def pixels(events, name):
    (found,) = events.Images(name)
    picture = np.asarray(Image.open(io.BytesIO(found.encoded_image_string)))
    assert (found.height, found.width) == picture.shape[:2]
    return picture


def test_each_value_is_written_once_and_at_once(tmp_path):
    scalar("loss", 1.0)
    with opgen.SummaryRecord(tmp_path / "new" / "run") as record:
        for step, value in enumerate([0.5, np.float16([[2]]), True, np.int64(3)]):
            assert scalar("loss", value) is None
            record.record(np.int32(10 * step))
        record.record(40)
        expected = [(0, 0.5), (10, 2), (20, 1), (30, 3)]
        assert curve(read(tmp_path / "new" / "run"), "loss") == expected
        scalar("loss", 4.0)
    scalar("loss", 5.0)
    with record:
        record.record(50)
    assert curve(read(tmp_path / "new" / "run"), "loss") == expected


def watched(x):
    scalar("total", x.sum())
    histogram("spread", x)
    image("picture", (x / 255).reshape(-1, 1, 1, 3))
    tensor("all", x)
    return (x**3).sum()


def summed(f):
    return lambda x: f(x).sum()


WHOLE = {
    "plain": watched,
    "grad": opgen.grad(watched),
    "jvp": lambda x: opgen.jvp(watched, [x], [x]),
    "hessian": opgen.hessian(watched),
    "cond": opgen.grad(lambda x: opgen.cond(x[0, 0] > 0, watched, lambda x: watched(-x), x)),
}
MAPPED = {
    "vmap": opgen.vmap(watched),
    "vmap of grad": opgen.vmap(opgen.grad(watched)),
    "grad of vmap": opgen.grad(summed(opgen.vmap(watched))),
    "two maps": lambda x: opgen.vmap(opgen.grad(summed(opgen.vmap(watched))))(x[:, None]),
}


@pytest.mark.parametrize("name", WHOLE | MAPPED)
def test_under_transforms(tmp_path, name):
    events = recorded(tmp_path, (WHOLE | MAPPED)[name], X)
    assert curve(events, "total") == ([(7, 21)] if name in WHOLE else [(7, 6), (7, 15)])
    (spread,) = (each.histogram_value for each in events.Histograms("spread"))
    assert (spread.min, spread.max, spread.num, spread.sum, spread.sum_squares) == (1, 6, 6, 21, 91)
    assert_array_equal(pixels(events, "picture"), X.reshape(1, 6))
    (whole,) = (make_ndarray(each.tensor_proto) for each in events.Tensors("all"))
    assert_array_equal(whole, X[:, None] if name == "two maps" else X, strict=True)


def test_a_gradient_is_the_same_with_and_without_a_record(tmp_path):
    with opgen.SummaryRecord(tmp_path):
        assert_allclose(opgen.grad(watched)(X), 3 * X**2)
    assert_allclose(opgen.grad(watched)(X), 3 * X**2)


def test_a_loop_gives_a_value_for_each_step(tmp_path):
    f = opgen.grad(lambda x: opgen.scan(lambda c, row: (c + watched(row), None), 0.0, x)[0])
    assert curve(recorded(tmp_path, f, X), "total") == [(7, 6), (7, 15)]


def test_a_mapped_branch_gives_only_values_of_items_that_take_it(tmp_path):
    f = opgen.vmap(lambda x: opgen.cond(x[0] > 2, watched, np.sum, x))
    assert set(curve(recorded(tmp_path, f, X), "total")) == {(7, 15)}


@pytest.mark.parametrize("x", [X, opgen.TensorSpec(("batch", 3), "float32")])
def test_infer_records_nothing(tmp_path, x):
    def infer_all():
        for f in watched, opgen.grad(watched), *MAPPED.values():
            opgen.infer(f, x).value  # noqa: B018

    tags = recorded(tmp_path, infer_all).Tags()
    assert [tags[kind] for kind in ("scalars", "histograms", "images", "tensors")] == [[]] * 4


def test_a_later_write_changes_nothing(tmp_path):
    def f(x):
        tensor("x", x)
        x[:] = 0

    (found,) = recorded(tmp_path, f, X.copy()).Tensors("x")
    assert_array_equal(make_ndarray(found.tensor_proto), X)


DTYPES = bool, "uint8", "uint64", "float16", ml_dtypes.bfloat16, ">f4", "complex64"


@pytest.mark.parametrize(
    ("value", "dtype"), [*itertools.product([X.T, X[0, 1]], DTYPES), (X[:0], "float32")]
)
def test_a_tensor_keeps_its_shape_and_dtype(tmp_path, value, dtype):
    (found,) = recorded(tmp_path, tensor, "ü/x y", value.astype(dtype)).Tensors("ü/x y")
    stored = "float32" if dtype in (ml_dtypes.bfloat16, ">f4") else dtype
    assert_array_equal(make_ndarray(found.tensor_proto), value.astype(stored), strict=True)


def test_a_histogram_is_numpys_of_the_finite_elements(tmp_path):
    finite = np.random.default_rng(0).standard_normal(1000)
    events = recorded(tmp_path, histogram, "h", np.append(finite, [np.nan, np.inf]))
    found, (counts, edges) = events.Histograms("h")[0].histogram_value, np.histogram(finite, 30)
    assert_array_equal(found.bucket, counts)
    assert_allclose(found.bucket_limit, edges[1:])


@pytest.mark.parametrize(
    "values", [[2, 2], [1, 1 + 2**-52], [-1e300, 1e300], [True, False], np.float16([6e4, 6e4])]
)
def test_a_histogram_of_an_awkward_range(tmp_path, values):
    found = recorded(tmp_path, histogram, "h", values).Histograms("h")[0].histogram_value
    assert (found.min, found.max, sum(found.bucket)) == (min(values), max(values), 2)
    assert np.isfinite(found.bucket_limit).all()


def test_nothing_to_show_gives_no_event(tmp_path):
    def f():
        histogram("h", [np.nan])
        image("i", np.zeros((0, 3, 2, 2)))

    tags = recorded(tmp_path, f).Tags()
    assert tags["histograms"] == tags["images"] == []


@pytest.mark.parametrize("channels", [3, 4])
def test_images_lie_eight_to_a_row(tmp_path, channels):
    images = np.random.default_rng(0).integers(0, 256, (10, channels, 2, 5), "uint8")
    picture = pixels(recorded(tmp_path, image, "i", images), "i")
    assert picture.shape == (4, 40, channels)
    for index, each in enumerate(images):
        top, left = index // 8 * 2, index % 8 * 5
        assert_array_equal(picture[top : top + 2, left : left + 5], np.moveaxis(each, 0, -1))
    assert not picture[2:, 10:].any()


def test_pixels_are_clipped(tmp_path):
    events = recorded(tmp_path, image, "i", [[[[-1, 0.2, 2, np.nan, np.inf]]]])
    assert pixels(events, "i").tolist() == [[0, 51, 255, 0, 255]]


@pytest.mark.parametrize(
    ("op", "name", "value", "error"),
    [
        (scalar, "x", X, ValueError),
        (scalar, "x", 1j, TypeError),
        (scalar, 3, 1.0, TypeError),
        (histogram, "", X, ValueError),
        (image, "x", X, ValueError),
        (image, "x", np.ones((1, 8, 8, 3)), ValueError),
        (tensor, "x", "text", TypeError),
    ],
)
def test_a_bad_call_raises_with_no_record_too(op, name, value, error):
    with pytest.raises(error, match="_summary: "):
        op(name, value)


def test_a_misused_record_says_so_and_loses_nothing(tmp_path):
    record = opgen.SummaryRecord(tmp_path)
    with pytest.raises(RuntimeError, match="inside its `with`"):
        record.record(0)
    with record:
        scalar("x", 1.0)
        for step, error in (1.5, TypeError), (2**63, ValueError):
            with pytest.raises(error, match="the step must"):
                record.record(step)
        with pytest.raises(RuntimeError, match="open already"), record:
            pass
        record.record(2)
    assert curve(read(tmp_path), "x") == [(2, 1)]
    with pytest.raises(TypeError, match="must name a folder"):
        opgen.SummaryRecord(None)
    (file := tmp_path / "file").touch()
    with pytest.raises(OSError), opgen.SummaryRecord(file):
        pass


def test_the_innermost_record_hears_and_an_error_closes_it(tmp_path):
    with opgen.SummaryRecord(tmp_path / "outer") as outer:
        with pytest.raises(KeyError), opgen.SummaryRecord(tmp_path / "inner") as inner:
            scalar("x", 1.0)
            inner.record(0)
            raise KeyError
        with ThreadPoolExecutor(1) as pool:
            pool.submit(scalar, "x", 2.0).result()
        outer.record(0)
    assert [curve(read(tmp_path / name), "x") for name in ("inner", "outer")] == [
        [(0, 1)],
        [(0, 2)],
    ]


def test_threads_keep_their_own_records_apart(tmp_path):
    both = threading.Barrier(2, timeout=60)

    def run(number):
        events = recorded(
            tmp_path / str(number), lambda: (both.wait(), scalar("x", number), both.wait())
        )
        return curve(events, "x")

    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(run, range(2))] == [[(7, 0)], [(7, 1)]]


def test_only_a_record_needs_tensorboard():
    code = """if True:
        import sys; sys.modules["tensorboard"] = None
        from opgen import *
        import opgen_ops; opgen_ops.scalar_summary("x", 1.0)
        SummaryRecord("unused")
    """
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "ImportError: SummaryRecord needs TensorBoard" in printed
