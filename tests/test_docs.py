"""Each page's `python` blocks run in order; a `text` block right after one is its output."""

import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "data/samples/README.md"]
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```$)?", re.S | re.M)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda p: p.name
)
def test_examples(page, samples, capsys):
    shutil.copytree(samples, "data/samples")
    namespace = {}
    for code, expected in EXAMPLE.findall(page.read_text()):
        exec(compile(code, page.name, "exec"), namespace)
        printed = capsys.readouterr().out
        assert printed.strip() == expected.strip(), code


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
