import pytest

from specs_and_build.project import Project


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, as the working directory."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
