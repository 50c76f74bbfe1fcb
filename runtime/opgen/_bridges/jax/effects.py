"""Keeps JAX from merging, dropping or reordering the calls of an op with side effects."""

# mypy: allow-untyped-calls

from __future__ import annotations

import contextlib
import sys
import traceback
from typing import Any

import jax
from jax._src import effects  # JAX has no public way to say how an effect is treated
from jax.experimental import io_callback
from jax.extend.core import Effect, Primitive, no_effects

from ..._core.labels import has_effects
from .functions import ArrayFunction

# The effect of JAX's own ordered callbacks, so that ops keep their place among those too.
(ORDERED,) = jax.make_jaxpr(lambda: io_callback(print, None, ordered=True))().effects


class _OpgenEffect(Effect):
    """A second effect, which keeps a call whose results are unused.

    Differentiating a scan would drop such a call if its only effect were ORDERED.
    """


_KEPT = _OpgenEffect()
effects.lowerable_effects.add_type(_OpgenEffect)
effects.control_flow_allowed_effects.add_type(_OpgenEffect)
effects.partial_eval_kept_effects.add_type(_OpgenEffect)


def effects_of(function: ArrayFunction) -> Any:
    return {ORDERED, _KEPT} if has_effects(function.op.info) else no_effects


def await_earlier_effects() -> None:
    # Ignore an earlier program's error, which that program reports itself.
    with contextlib.suppress(jax.errors.JaxRuntimeError):
        jax.effects_barrier()


def partly_evaluate(primitive: Primitive, trace: Any, *inputs: Any, function: ArrayFunction) -> Any:
    """The partial evaluation rule, which keeps a call with effects inside a scan.

    Differentiating a scan moves whatever has the same inputs in every step out of the loop, despite
    effects, so the steps would share one random draw. A call stays in the loop if its inputs count
    as unknown. Only the Python stack tells this pass of JAX from the others.
    """
    callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(sys._getframe()))
    if has_effects(function.op.info) and "_scan_known_hoisting" in callers:
        inputs = tuple(map(trace.instantiate_const, inputs))
    return trace.default_process_primitive(primitive, inputs, {"function": function})
