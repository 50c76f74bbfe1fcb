"""The gallery's own ops."""

from gallery_bench.workloads import GALLERY

from ..case import Case, Inputs, Run
from ..libraries.with_opgen import built, run


def runs(case: Case, inputs: Inputs) -> list[Run]:
    return [run(getattr(built(GALLERY), case.workload), inputs.arguments, inputs.cotangents)]
