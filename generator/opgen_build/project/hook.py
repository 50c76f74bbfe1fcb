"""The Hatchling plugin behind `[tool.hatch.build.hooks.opgen]`."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl

from ..build import built
from ..config import SETTINGS, Config, import_name, load_config
from ..console import announce_wait, reporting
from ..diagnostics import BuildError
from ..manifest import BINARIES
from ..native.toolchain import EXTENSION_SUFFIX
from ..output import CACHE, Destination
from .tags import wheel_tag

_SELECTIONS = ("include", "only-include", "packages")


class OpgenHook(BuildHookInterface[Any]):
    PLUGIN_NAME = "opgen"

    def other_binaries(self) -> list[Path]:
        """Those in the wheel beside the package's."""
        return []

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._held = contextlib.ExitStack()
        # Use relative paths, as `opgen build` does, so that each reuses the other's work and no
        # absolute path is shipped.
        with contextlib.chdir(self.root), reporting() as report:
            for key in self.config.keys() & SETTINGS:
                raise BuildError(f"pyproject.toml: '{key}' belongs under [tool.opgen]")
            config = load_config()
            self._select("exclude", CACHE, BINARIES)
            if self.target_name == "sdist":
                _require_inside_project(config)
            elif self.target_name == "wheel":
                with contextlib.ExitStack() as lock:
                    lock.enter_context(built(config, report, on_wait=announce_wait))
                    self._ship(config, build_data, editable=version == "editable")
                    self._held = lock.pop_all()

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._held.close()  # unlock, now that Hatchling has read the files

    def _ship(self, config: Config, build_data: dict[str, Any], editable: bool) -> None:
        place = Destination(config.output, config.package)
        files, _ = place.survey()
        for name in files:
            path = os.path.abspath(place.shown / name)
            build_data["force_include"][path] = f"{config.package}/{name}"
        # Left to guess, Hatchling takes OUTPUT/PROJECT for a namespace package, and ships OUTPUT.
        namesake = config.package.lower() == import_name(self.metadata.core.raw_name)
        if namesake and not any(map(self._selected, _SELECTIONS)):
            self._select("packages", os.path.relpath(place.shown))
        if editable:
            link = place.work / f"_opgen_{config.package}.pth"
            link.write_bytes(os.fsencode(config.output.resolve()) + b"\n")
            # This table takes the place of all other forced files, the project's own too.
            forced = {**self.build_config.force_include, str(link): link.name}
            build_data["force_include_editable"].update(forced)
        elif binaries := [place.folder / name for name in files if name.endswith(EXTENSION_SUFFIX)]:
            own_tag = self.build_config.builder.get_best_matching_tag
            tag = wheel_tag(own_tag, [*binaries, *self.other_binaries()], self._warn)
            build_data["pure_python"] = False
            build_data.setdefault("tag", tag)  # an earlier hook of the project may have chosen one
            for folder in config.c.library_dirs:
                self._warn(
                    f"the wheel looks for libraries in {folder.resolve()}; "
                    "bundle them with auditwheel or delocate before it goes to another machine"
                )

    def _warn(self, message: str) -> None:
        self.app.display_warning(f"opgen: warning: {message}")

    def _selected(self, key: str) -> list[str]:
        for_all_targets = self.build_config.build_config.get(key, [])
        patterns = self.build_config.target_config.get(key, for_all_targets)
        if not isinstance(patterns, list):
            raise BuildError(f"pyproject.toml: Hatchling's setting '{key}' must be a list")
        return patterns

    def _select(self, key: str, *patterns: str) -> None:
        """Adds to a file selection option, which Hatchling reads after the hooks have run."""
        self.build_config.target_config[key] = [*self._selected(key), *patterns]


def _require_inside_project(config: Config) -> None:
    for path in (*config.specs, *config.c.sources):
        if not Path(os.path.abspath(path)).is_relative_to(Path.cwd()):
            raise BuildError(
                f"'{path}' is outside the project, so an sdist cannot hold it; "
                "move it inside, or build only a wheel"
            )


@hookimpl
def hatch_register_build_hook() -> type[OpgenHook]:
    return OpgenHook
