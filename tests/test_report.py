"""The pages, as a Markdown renderer reads them."""

import html
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from pytest_jitfold.report import markdown

RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
NASTY = "a|b <script>x</script> `c` *d* [e](f) ![g](h) $i$ \\ &amp; 日本語"
PIECES = st.sampled_from([*"|<>`*_[]()!#&\\~$-+=.:1a é\n", "amp;", "http://", "12. ", "```"])


@settings(max_examples=300, derandomize=True, database=None, deadline=None)
@given(st.lists(PIECES, min_size=1, max_size=8).map("".join).filter(str.strip))
def test_any_text_stays_text(raw):
    flat, escaped = " ".join(raw.split()), markdown.text(raw)
    for source, tag in ((escaped, "p"), (f"## {escaped}", "h2"), (markdown.table(["h"], [[escaped]]), "td")):
        (inside,) = re.findall(f"<{tag}>([^<]*)</{tag}>", RENDERER.render(source))
        assert html.unescape(inside) == flat


def test_a_page_with_hostile_text_and_working_links(project):
    project.write(f"""
        @pytest.mark.claim({NASTY!r}, id={NASTY!r}, article={NASTY!r})
        @pytest.mark.parametrize("case", [{NASTY!r}])
        def test_a(jitfold, case):
            fast, slow = jitfold(chain, 1.0, 100), jitfold(chain, 1.0, 1000)
            fast.assert_no_allocations()
            fast.assert_faster_than(slow)
            fast.assert_tail_faster_than(slow, quantile=0.9)
            with jitfold.refuted(case): jitfold.check(case, 1, exactly=2)
            raise ValueError("```\\n" + case)
    """)
    project.record().assert_outcomes(failed=1)
    for path in project.reports.rglob("*.md"):
        page = RENDERER.render(path.read_text("utf-8"))
        assert html.escape(NASTY) in page
        assert "<script" not in page
        assert "<em>" not in page
        for target in re.findall(r'(?:href|src)="([^"]*)"', page):
            assert (path.parent / target).is_file()
    charts = [ElementTree.parse(path) for path in project.reports.rglob("*.svg")]
    assert len(charts) == 2
    assert not any(element.tag.endswith("script") for chart in charts for element in chart.iter())


def test_machines_merge_by_copying_and_render_without_numba(project):
    project.write("def test_a(jitfold): jitfold(plus_one, 1).assert_no_calls()")
    project.record()
    project.run("--jitfold-machine=other", "--jitfold-reports=elsewhere")
    shutil.copytree(project.path / "elsewhere" / "other", project.reports / "other")
    script = "import sys, pytest_jitfold.cli as c; sys.exit(c.main(['report']) or 'numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
    index = (project.reports / "README.md").read_text()
    assert "### m and other" in index
    assert "| instructions | 1 of 1 |" in index


def test_a_speedup_that_is_only_asked_for_is_in_the_report(project):
    project.write("def test_r(jitfold): jitfold(chain, 1.0, 1000).speedup_over(jitfold(chain, 1.0, 3000))")
    project.record().assert_outcomes(passed=1)
    (check,) = project.claims["test_r"]["checks"]
    assert 2 < check["value"] < 4
    assert "Verdict: **unchecked**" in project.page
    assert re.search(r"\| speedup +\| none, beside chain.*\| \d\.\d\dx .*\| measured", project.page)
    assert project.check().ret == 0
