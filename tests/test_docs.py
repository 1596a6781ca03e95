"""The manual's Python examples run, and its links lead somewhere."""

import re
import shutil

import pytest

from tests.support.data import ROOT
from tests.support.dicom import save, slices_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    code
    for page in PAGES
    for code in re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES, ids=range(len(EXAMPLES)))
def test_examples(tmp_path, monkeypatch, capsys, heart_scan, heart_result, code):
    shutil.copytree(save(slices_of(heart_scan[0]), tmp_path / "scan"), tmp_path / "cohort")
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert str(int(heart_result.total.agatston)) in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
        assert (page.parent / name).exists()
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / name).read_text("utf-8"), re.MULTILINE
            )
            assert anchor in [
                re.sub(r"[^\w-]", "", each.lower().replace(" ", "-")) for each in headings
            ]
