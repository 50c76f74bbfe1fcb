"""Records a build's inputs, outputs and warnings, so that an unchanged build can be skipped."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .config import Config
from .diagnostics import BuildError, Diagnostic, Location, Report, Source
from .files import content_hash
from .fingerprint import Fingerprint, fingerprint
from .native.cache import digest
from .native.toolchain import EXTENSION_SUFFIX, PYTHON_INCLUDES, Toolchain
from .output import Destination


class LastBuild:
    """The record of a package's last build.

    Create it before the specs are read, since it notes their state. It reports no errors: after one
    the inputs count as changed, and the full build reports it.
    """

    def __init__(self, config: Config, destination: Destination) -> None:
        self.config, self.destination = config, destination
        self.path = destination.work / "last_build.json"
        self.inputs = self._current_inputs()

    def _current_inputs(self) -> Fingerprint | None:
        try:
            return fingerprint(self.config)
        except (BuildError, OSError):
            return None

    @property
    def is_outdated(self) -> bool:
        """Whether the inputs changed since this was created, so the version read is unknown."""
        return self.inputs != self._current_inputs()

    def replay(self, report: Report) -> int | None:
        """If nothing has changed, repeats the warnings and returns the number of ops."""
        with suppress(BuildError, OSError, ValueError, LookupError, TypeError):
            kept = json.loads(self.path.read_bytes())
            toolchain = Toolchain.find() if kept["has_binary"] else None
            own, _ = self.destination.survey()
            outputs = {name: content_hash(self.destination.folder / name) for name in own}
            if kept["digest"] == self._digest(toolchain, outputs, kept["summary"]):
                ops, texts, warnings = json.loads(kept["summary"])
                sources = {path: Source(Path(path), "", text) for path, text in texts.items()}
                for path, line, column, message, hint in warnings:
                    report.warn(Location(sources[path], line, column), message, hint)
                return int(ops)
        return None

    def record(
        self, files: Mapping[str, bytes], toolchain: Toolchain | None, ops: int, report: Report
    ) -> None:
        if self.inputs is None or self.is_outdated:
            return
        warnings = report.diagnostics()
        texts = {str(w.location.source.path): w.location.source.text for w in warnings}
        summary = json.dumps([ops, texts, list(map(_fields, warnings))])
        outputs = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        found = self._digest(toolchain, outputs, summary)
        kept = {"digest": found, "has_binary": toolchain is not None, "summary": summary}
        with suppress(OSError):  # the package is in place, and a half-written record is ignored
            self.path.write_text(json.dumps(kept), encoding="utf-8")

    def _digest(
        self, toolchain: Toolchain | None, outputs: Mapping[str, str | None], summary: str
    ) -> str:
        native = toolchain and (toolchain, EXTENSION_SUFFIX, PYTHON_INCLUDES)
        return digest(self.inputs and self.inputs.content, native, sorted(outputs.items()), summary)


def _fields(warning: Diagnostic) -> tuple[str, int, int, str, str]:
    at = warning.location
    return str(at.source.path), at.line, at.column, warning.message, warning.hint
