"""A new project's own test must be able to import its package."""

import pytest

from support import opgen


@pytest.mark.parametrize("name", ["Test-Ops", "conftest"])
def test_a_name_that_the_projects_tests_have_is_taken(tmp_path, name):
    done = opgen("init", name, cwd=tmp_path)
    assert (done.returncode, [*tmp_path.iterdir()]) == (1, [])
    assert f"the name '{name}' is taken" in done.stderr
