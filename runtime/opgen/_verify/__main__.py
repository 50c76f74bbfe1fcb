"""The checking step of `opgen verify`: python -m opgen._verify FOLDER_OF_THE_PACKAGE"""

import faulthandler
import importlib
import sys
from pathlib import Path

from .runner import subjects_of, verified

faulthandler.enable()
folder = Path(sys.argv[1]).absolute()
sys.path.insert(0, str(folder.parent))
reports = []
for subject in subjects_of(importlib.import_module(folder.name)):
    reports.append(verified(subject))
    print(reports[-1], end="\n\n", flush=True)
failed = [report.name for report in reports if report.failed]
partial = [report.name for report in reports if report.gaps and not report.failed]
print(
    f"Verified {len(reports)} op{'s' * (len(reports) != 1)}: "
    f"{len(reports) - len(failed) - len(partial)} passed"
    + "".join(
        f", {len(names)} {outcome} ({', '.join(names)})"
        for names, outcome in ((partial, "not fully checked"), (failed, "failed"))
        if names
    )
)
sys.exit(bool(failed))
