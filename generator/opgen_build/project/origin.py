"""Finds where this copy of opgen was installed from, since 'opgen' on PyPI is another project."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from ..diagnostics import BuildError

_GENERATOR = Path(__file__).resolve().parent.parent
# Characters left unquoted in a URL: no braces, which Hatchling would fill in, and nothing that ends
# a requirement or a TOML string.
_URL_SAFE = "%/:@!$&()*+,=~[]"


@dataclass(frozen=True)
class Origin:
    url: str  # as pip takes it after `opgen @`
    unpinned_url: str  # without a repository's commit, so that it admits later releases
    caveats: tuple[str, ...] = ()


def find_origin() -> Origin:
    parent = _GENERATOR.parent
    for installed in distributions(name="opgen", path=[str(parent)]):
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            return recorded_origin(json.loads(installed.read_text("direct_url.json") or ""))
    # An editable install runs from its checkout too, which is what its record would name.
    if parent.name == "generator" and (parent.parent / "hatch_build.py").is_file():
        return Origin(parent.parent.as_uri(), parent.parent.as_uri())
    raise BuildError(
        "there is no record of where this opgen was installed from, and a project must name that "
        "place, since 'opgen' on PyPI is not this project. Install it again from its folder, "
        "wheel or repository: pip install --force-reinstall PATH_OR_URL"
    )


def recorded_origin(record: dict[str, Any]) -> Origin:
    """The origin in the contents of direct_url.json (PEP 610)."""
    parts, caveats = urlsplit(record["url"]), []
    if not parts.scheme:
        raise ValueError("not a URL")
    login, _, host = parts.netloc.rpartition("@")
    # An SSH account, such as git, is part of the address. Elsewhere a name may be a token.
    account = login.partition(":")[0] if parts.scheme.endswith("ssh") else ""
    if login != account or parts.query:
        caveats.append(
            "the login or query in opgen's URL was left out of pyproject.toml; "
            "give pip any credentials through .netrc or a credential helper"
        )
    if parts.scheme == "file" and not Path(unquote(parts.path, errors="surrogateescape")).exists():
        caveats.append(
            f"opgen was installed from {unquote(parts.path)}, which is gone; "
            "put it back, or change both URLs in pyproject.toml, before pip builds the project"
        )
    scheme, commit, fragments = parts.scheme, "", []
    if vcs := record.get("vcs_info"):
        scheme, commit = f"{vcs['vcs']}+{scheme}", quote(f"@{vcs['commit_id']}", _URL_SAFE)
        host = host or "localhost"  # pip 23 refuses git+file:/// as a build requirement
    archive = record.get("archive_info", {})
    if sha256 := archive.get("hashes", {}).get("sha256"):
        fragments.append(f"sha256={sha256}")
    elif "hash" in archive:
        fragments.append(archive["hash"])
    if "subdirectory" in record:
        fragments.append(f"subdirectory={record['subdirectory']}")
    address = quote(f"{scheme}://{f'{account}@' if account else ''}{host}{parts.path}", _URL_SAFE)
    fragment = f"#{quote('&'.join(fragments), _URL_SAFE)}" if fragments else ""
    return Origin(address + commit + fragment, address + fragment, tuple(caveats))
