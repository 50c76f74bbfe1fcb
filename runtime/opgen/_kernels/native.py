"""Kernels that come from a formula or a cython body."""

from __future__ import annotations

import contextvars
import importlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from .._calls.call import Call
from .._calls.operands import cast
from .._core.dtypes import DType, as_dtype, fits, is_float
from .._core.info import core_of
from .._core.op_parts import Plan
from .._core.trace import Traced
from .._engine import Launch, Port, suspend_plans
from .launch import Fit, core_shape, input_ports, launch, row_length
from .python import Kernel, NumpyBody

TABLE_VERSION = 2  # the highest OG_TABLE_VERSION that the engine reads


class NativeKernels:
    """A package's compiled kernels. Their names hold a hash, so a stale binary is noticed."""

    def __init__(self, package: str | None) -> None:
        self.package = package
        try:
            native = importlib.import_module(f"{package}._native")
        except ModuleNotFoundError:
            raise self._unusable("has no compiled kernels for this Python") from None
        if native._og_table_version > TABLE_VERSION:
            raise ImportError(
                f"{package} has version {native._og_table_version} of the kernel table, and this "
                f"opgen reads up to version {TABLE_VERSION}; upgrade opgen, or build the package "
                "again",
                name=package,
            )
        self.kernels = native._og_kernels()

    def _unusable(self, why: str) -> ImportError:
        return ImportError(f"{self.package} {why}; run `opgen build`", name=self.package)

    def __getitem__(self, name: str) -> object:
        if name not in self.kernels:
            raise self._unusable("has compiled kernels from other specs")
        return self.kernels[name]


class Variant(NamedTuple):
    """A kernel for some of an op's dtype formats."""

    rows: tuple[int, ...]  # indices of those formats; built packages pass them by this name
    real: str = ""
    numpy: Any = None
    scalars: Callable[..., Any] | None = None
    native: object = None
    checked: object = None  # a version with bounds checks, if `native` has none
    whole: tuple[str, ...] = ()  # attributes that must be integers, or integer dtypes
    # For a formula with loops: the tuple attributes that it gets as arrays, each with its dtype,
    # and the dtypes in which it takes the tensors and gives the new results.
    sequences: tuple[tuple[str, str], ...] = ()
    dtypes: tuple[str, ...] = ()
    shared: tuple[int, ...] = ()  # the tensors that it takes to be the same for all slices
    arrays: tuple[str, ...] = ()  # its functions in `__array_forms`: for the scalars, and the rest
    ranges: tuple[tuple[str, int, int], ...] = ()  # the attributes that must lie between two ends
    saved: tuple[int, ...] = ()  # for a derivative: the op's results that it reads

    def is_in_range(self, call: Call) -> bool:
        for name, low, high in self.ranges:
            value = call.operands[call.info._positions[name]]
            if not (isinstance(value, int) and low <= value <= high):
                return False
        return True


def variant_for(variants: Sequence[Variant], call: Call) -> Variant:
    def is_whole(value: Any) -> bool:
        if isinstance(value, tuple | list):
            return all(map(is_whole, value))
        return value.kind in "iu" if isinstance(value, np.dtype) else not isinstance(value, float)

    chosen = call.values
    if call.format_index is not None:
        # A TypeId that is None stands for the dtype that the format gives.
        outputs = call.info.dtype_formats[call.format_index][len(call.operands) :]
        chosen |= dict(zip(outputs, call.result_dtypes, strict=True))
    return next(
        variant
        for variant in variants
        if call.format_index in variant.rows
        and all(is_whole(chosen[name]) for name in variant.whole)
        and variant.is_in_range(call)
    )


@contextmanager
def on_attributes(call: Call) -> Iterator[None]:
    """A context for computing with attributes, which reports an ArithmeticError as the op's.

    Python's arithmetic raises where NumPy's would not.
    """
    try:
        with np.errstate(all="ignore"), call.naming_errors():
            yield
    except ArithmeticError as error:
        raise call.error(f"{error.args[-1]}, computing with its attributes; got {call}") from None


class Formula(Kernel):
    is_native = True

    def __init__(self, *variants: Variant, fits: Sequence[Fit] = ()) -> None:
        """`fits` says what happens to each result (see `Fit`). Only a native kernel obeys it."""
        self.variants, self.fits = variants, fits

    def real_type(self, call: Call) -> DType:
        return np.dtype(variant_for(self.variants, call).real)

    def scalars(self, call: Call, function: Callable[..., Any] | None = None) -> Sequence[Any]:
        """The numbers that the kernel gets beside its arrays, or those of another `function`."""
        scalars = function or variant_for(self.variants, call).scalars
        with on_attributes(call):
            return [*scalars(*call.operands, *call.dims)] if scalars else ()

    def checked_variant(self, call: Call) -> Variant:
        declared = call.info.dtype_formats[call.format_index or 0][len(call.operands) :]
        for ret, dtype, name in zip(call.info.returns, call.result_dtypes, declared, strict=True):
            if dtype is not None and dtype.kind == "c" and name in call.info._positions:
                why = (
                    f"'{ret.name}' must be real in a formula, not {dtype}, as an attribute names it"
                )
                raise call.error(why, TypeError)
        return variant_for(self.variants, call)

    def plan(self, call: Call, out: Any) -> Plan:
        variant = self.checked_variant(call)
        if variant.native is None:
            return super().plan(call, out)
        scalars = self.scalars(call)
        ports = input_ports(call, whole_slices=False)
        return launch(call, out, variant.native, ports, scalars, fits=self.fits)

    def replanner(self, earlier: Call, plan: Plan) -> Callable[[Call, Any], Plan]:
        """Reuses the launch with new scalars, the only way that free numbers reach a kernel."""
        if not isinstance(plan, Launch):
            return self.plan
        variant = variant_for(self.variants, earlier)
        scalars, may_change = variant.scalars, any(each.ranges for each in self.variants)

        @np.errstate(all="ignore")
        def replan(call: Call, out: Any) -> Plan:
            if may_change and variant_for(self.variants, call) is not variant:
                return self.plan(call, out)
            try:
                return plan.with_scalars(scalars(*call.operands, *call.dims) if scalars else ())
            except Exception:  # noqa: BLE001  (it comes again, with a message that names the op)
                return self.plan(call, out)

        return replan

    def evaluate(
        self, call: Call, args: Sequence[Any], tangents: Sequence[tuple[int, Any]] = ()
    ) -> Sequence[Any]:
        """Runs the formula's NumPy form.

        With `tangents`, as (argument position, tangent) pairs, it gives the results' tangents. Only
        packages of 0.1.0 need that.
        """
        info, variant = call.info, variant_for(self.variants, call)
        real, has_rows = np.dtype(variant.real), row_length(call) is not None
        if row_length(call) == 0 and all(core_of(ret.dims) for ret in info.returns):
            shapes: Any = map(call.result_shape, range(len(info.returns)))
            return [*map(np.empty, shapes, call.result_dtypes)]  # np.max would refuse such rows

        def widened(index: int, value: Any) -> Any:
            """Casts to the formula's types, and adds a core axis of 1 if the value has none."""
            if value is None or index not in info._tensors:
                return value
            value = cast(value, real if is_float(value.dtype) else as_dtype(value.dtype))
            return value[..., None] if has_rows and not core_of(info.args[index].dims) else value

        with on_attributes(call):
            computed = variant.numpy(
                real.type,
                *starmap(widened, enumerate(args)),
                *call.dims,
                *starmap(widened, tangents),
            )
            results = []
            for index, value in enumerate(computed):
                shape, is_row = call.result_shape(index), bool(core_of(info.returns[index].dims))
                assert shape is not None
                if has_rows and not is_row and value.ndim:
                    value = value[..., 0]
                if value.shape != shape:
                    value = np.broadcast_to(value, shape)
                dtype = call.result_dtypes[index]
                # A fresh array even where the formula only passes an argument on.
                value = (
                    cast(value, dtype) if isinstance(value, Traced) else np.array(value, dtype)[()]
                )
                results.append(value)
        return results


_checks_bounds = contextvars.ContextVar("opgen_checks_bounds", default=False)


@contextmanager
def checking_bounds() -> Iterator[None]:
    """Calls in this context check the indices of cython bodies that have `boundscheck: false`."""
    suspend_plans(1)  # a remembered plan would run the unchecked kernel
    before = _checks_bounds.set(True)
    try:
        yield
    finally:
        _checks_bounds.reset(before)
        suspend_plans(-1)


class CythonBody(Kernel):
    is_native = True

    def __init__(
        self,
        *variants: Variant,
        sequences: Mapping[str, str] | None = None,
        reference: NumpyBody | None = None,
    ) -> None:
        self.variants, self.sequences, self.reference = variants, sequences or {}, reference
        self.is_traceable = reference is not None

    def evaluate(self, call: Call, args: Sequence[Any]) -> Sequence[Any]:
        assert self.reference is not None
        return self.reference.evaluate(call, args)

    def scalars(self, call: Call) -> Any:
        scalars = variant_for(self.variants, call).scalars
        with on_attributes(call):
            return scalars and scalars(*call.operands, *call.dims)

    def plan(self, call: Call, out: Any) -> Plan:
        info, variant = call.info, variant_for(self.variants, call)
        assert variant.scalars is not None
        ports, values = input_ports(call, whole_slices=True), call.values
        sizes = [size for index in info._tensors for size in core_shape(call, index)]
        with on_attributes(call):
            for arg in info.args:
                if arg.type == "number" and arg.name not in variant.whole:
                    values[arg.name] = None if values[arg.name] is None else float(values[arg.name])
            scalars, _ = variant.scalars(*values.values())
            scalars = [s if isinstance(s, float) else whole(s, "int64") for s in scalars]
            _, scratch = self.scalars(call)
            for name, dtype in self.sequences.items():
                items = np.array(values[name] or (), dtype)
                ports.append(Port(name, items.dtype, 1, fixed=items))
                sizes.append(len(items))
        for ret, core in zip(info.returns, call.result_cores, strict=True):
            sizes += () if ret.inplace else core
        work = [call.sizes_from(shape.__iter__, "a scratch array") for shape in scratch]
        sizes += [size for shape in work for size in shape]
        kernel = (_checks_bounds.get() and variant.checked) or variant.native
        work_sizes = [min(math.prod(shape), 2**62) for shape in work]
        return launch(call, out, kernel, ports, [*scalars, *sizes], work_sizes)


def whole(value: Any, dtype: str) -> Any:
    """Converts a Python number to an int, and raises unless it is whole and fits in `dtype`."""
    if value % 1 != 0 or not fits(int(value), np.dtype(dtype)):
        raise ValueError(f"{value} meets {dtype} values, and does not fit in that type")
    return int(value)
