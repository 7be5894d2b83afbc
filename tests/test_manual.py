import inspect
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import fewpoints as fp

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def agrees(printed, shown):
    """A comment shows the output, or its start and "...", or "about" its numbers."""
    if shown.endswith("..."):
        return printed.startswith(shown.removesuffix("..."))
    if not shown.startswith("about "):
        return printed == shown
    found, stated = NUMBER.findall(printed), NUMBER.findall(shown)
    return len(found) == len(stated) and all(map(is_near, found, stated))


def is_near(found, stated):
    """To within one in the last digit stated, or 50 for a round hundred."""
    _, point, decimals = stated.partition(".")
    slack = 50 if not point and stated.endswith("00") else 10 ** -len(decimals)
    return abs(float(found) - float(stated)) <= slack


def checking_print(snippet):
    def check(*values):
        line = snippet.splitlines()[inspect.currentframe().f_back.f_lineno - 1]
        printed, shown = " ".join(map(str, values)), line.partition("  # ")[2]
        assert not shown or agrees(printed, shown), f"{line} printed {printed}"

    return check


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_print_what_they_show(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    snippets = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    for library in re.findall(r"^(?:import|from) (torch|transformers)\b", "".join(snippets), re.M):
        pytest.importorskip(library)
    for snippet in snippets:
        if page.parent.name == "docs":
            names["print"] = checking_print(snippet)
        exec(compile(snippet, page.name, "exec"), names)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    for link, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


def test_the_reference_lists_all_that_is_public():
    listed = set(
        re.findall(r"`(\w+)", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8"))
    )
    public = {*fp.__all__, *inspect.signature(fp.thin).parameters}
    if find_spec("torch"):
        public |= set(import_module("fewpoints.torch").__all__)
    assert not public - listed


def test_nothing_tells_users_to_install_this_package_from_an_index():
    for path in [*PAGES, *(ROOT / "src").rglob("*.py"), *(ROOT / "examples").glob("*.py")]:
        assert not re.search(r"pip install \W*fewpoints", path.read_text(encoding="utf-8")), path
