"""`opgen docs`."""

import json
import re

import pytest

import opgen_ops
from specs_and_build.project import SPEC, op, run
from support import ROOT


@pytest.mark.slow
def test_the_standard_library_has_every_export_and_nothing_private():
    result = run("docs", ROOT / "op_specs", "--package", "opgen_ops")
    assert result.stdout.startswith("# opgen_ops\n")
    signatures = "".join(re.findall(r"^## .*\n\n```python\n([^`]*)", result.stdout, re.MULTILINE))
    assert sorted(re.findall(r"^\w+", signatures, re.MULTILINE)) == sorted(opgen_ops.__all__)
    headings = re.findall(r"^## (.*)", result.stdout.replace("\\_", "_"), re.MULTILINE)
    assert re.findall(r"^\| \[.*?\]\(#(.*?)\)", result.stdout, re.MULTILINE) == headings


@pytest.mark.parametrize(
    ("doc", "markdown"),
    [
        ("a | b", r"a \| b"),
        ("<script>x</script> &amp;", "&lt;script&gt;x&lt;/script&gt; &amp;amp;"),
        ("# Title\nnext\n===", r"\# Title next ==="),
        ("---", r"\---"),
        ("1.", r"1\."),
        ("*a* _b_ c_d ![e](f) $g$", r"\*a\* \_b\_ c_d !\[e\](f) \$g\$"),
        ("`x < 1`, `a|b` and \\", r"`x < 1`, \`a\|b\` and \\"),
        ("one ` alone", r"one \` alone"),
        ("``<b>``", r"\`\`&lt;b&gt;\`\`"),
        ("{{ 1 + 1 }}", r"\{\{ 1 + 1 \}\}"),
    ],
)
def test_prose_stays_text(project, doc, markdown):
    project.write(SPEC, op(doc=json.dumps(doc)))
    lines = run("docs").stdout.splitlines()
    assert f"| [f](#f) | {markdown} |" in lines
    assert markdown in lines


@pytest.mark.parametrize(
    ("block", "fence"),
    [
        (">>> f(1)\n<b>", "```pycon"),
        ("Args:\n    x: <b>", "```text"),
        ("```\n# inside\n```", "````text"),
    ],
)
def test_laid_out_text_cannot_leave_its_fence(project, block, fence):
    project.write(SPEC, op(doc=json.dumps(f"Before.\n\n{block}\n\nAfter.")))
    closing = fence.rstrip("pycontex")
    assert f"\nBefore.\n\n{fence}\n{block}\n{closing}\n\nAfter.\n" in run("docs").stdout


def test_code_in_a_table_stays_in_its_cell(project):
    shape = "y: {dtype: tensor, shape: '(1 | 2, *x.shape)'}"
    project.write(SPEC, op(returns=shape, numpy="y = x"))
    assert r"| `y` | `tensor` | shape (1 \| 2, \*x.shape) |" in run("docs").stdout
