import doctest

import pytest

from support import ROOT

PAGES = [
    page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if ">>>" in page.read_text()
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_sessions_in_the_docs_run(page):
    text = page.read_text().replace("\n```", "\n\n```")  # a fence is not expected output
    example = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(example).failed == 0
