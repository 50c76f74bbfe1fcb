"""The ops of workloads.yaml."""

import functools
from pathlib import Path

from ..case import Inputs, Run
from ..libraries.with_opgen import built, run
from .cases import RowCase

SPECS = Path(__file__).parents[1] / "workloads.yaml"


def runs(case: RowCase, inputs: Inputs) -> list[Run]:
    op = functools.partial(getattr(built(SPECS), case.workload), **case.keywords)
    return [run(op, case.operands(inputs), inputs.cotangents)]
