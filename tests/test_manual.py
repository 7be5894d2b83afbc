import inspect
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import fewpoints as fp

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    snippets = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for library in re.findall(r"^(?:import|from) (torch|transformers)\b", "".join(snippets), re.M):
        pytest.importorskip(library)
    for snippet in snippets:
        exec(compile(snippet, page.name, "exec"), names)
    for link, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_reference_lists_all_that_is_public():
    listed = set(
        re.findall(r"`(\w+)", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"))
    )
    public = {*fp.__all__, *inspect.signature(fp.thin).parameters}
    if find_spec("torch"):
        public |= set(import_module("fewpoints.torch").__all__)
    assert public - listed == {"thin"}  # which heads the page


def test_nothing_tells_users_to_install_this_package_from_an_index():
    for path in [*PAGES, *(ROOT / "src").rglob("*.py"), *(ROOT / "examples").glob("*.py")]:
        assert not re.search(r"pip install \W*fewpoints", path.read_text(encoding="utf-8")), path
