"""The ops of products.yaml."""

from pathlib import Path

from ..case import Case, Inputs, Run
from ..libraries.with_opgen import built, run

SPECS = Path(__file__).with_name("products.yaml")


def runs(case: Case, inputs: Inputs) -> list[Run]:
    return [run(getattr(built(SPECS), case.workload), inputs.arguments, inputs.cotangents)]
