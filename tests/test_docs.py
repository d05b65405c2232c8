"""The manual's examples. A Python block that starts with a file name is saved, and a console block is run."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from pytest_jitfold import Call, Jitfold
from pytest_jitfold.results import records

ROOT = Path(__file__).parent.parent
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}
PROGRAMS = {"pytest": ["-m", "pytest", "-vv", "-p", "no:cacheprovider"], "python": []}


def blocks(page):
    tokens = MarkdownIt().parse(PAGES[page].read_text("utf-8"))
    return [(token.info, token.content) for token in tokens if token.info in ("python", "console")]


def pattern(line):
    """Figures differ between machines. Line numbers do not."""
    parts = re.split(r"(?<![:\d])\d[\d,.]*", " ".join(line.split()))
    return r"[\d,.]+".join(map(re.escape, parts))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)])
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    for language, text in blocks(page):
        first, *rest = text.splitlines()
        if language == "python":
            (tmp_path / first.removeprefix("# ")).write_text(text, "utf-8")
            continue
        program, *arguments = shlex.split(first.removeprefix("$ "))
        command = [sys.executable, *PROGRAMS[program], *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        for line in rest:
            assert re.search(pattern(line), " ".join(done.stdout.split())), line + done.stdout + done.stderr
        assert done.returncode == bool(re.search("ClaimFailed|REGRESSED", text)), done.stdout


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)[)#]", PAGES[page].read_text("utf-8"))
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []


def test_the_reference_has_every_public_name_and_option(pytestconfig):
    names = [name for kind in (Call, Jitfold) for name in dir(kind) if not name.startswith("_")]
    options = ["--" + name.replace("_", "-") for name in vars(pytestconfig.option) if "jitfold" in name]
    reference = PAGES["reference.md"].read_text("utf-8")
    assert [name for name in names + options if name not in reference] == []


def test_the_format_page_has_every_stored_field():
    kinds = ("Run", "Environment", "Claim", "Check", "Figures", "Audit", "Kernel", "Spot")
    fields = [field for kind in kinds for field in getattr(records, kind).__struct_fields__]
    page = PAGES["format.md"].read_text("utf-8")
    assert [field for field in fields if f"`{field}`" not in page] == []
