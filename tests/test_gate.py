"""`--jitfold-check` and `jitfold diff`."""

import json

import pytest

from pytest_jitfold.cli import main

KERNEL = """
@njit
def kernel(data, out):
    for i in range(data.size):
        out[i] = {}
@pytest.mark.claim("It is small", {})
def test_kernel(jitfold):
    call = jitfold(kernel, floats(), floats())
    call.assert_code_size(at_most=100_000)
    call.assert_allocations(at_most=100_000)
    call.executed
"""
LEAN, LONGER, ALLOCATING = "data[i] + 1", "(data[i] + 1) * data[i]", "np.full(2, data[i])[1]"


def kernel(project, expression, marker=""):
    project.write(KERNEL.format(expression, marker))


def restamp(project, **environment):
    run = json.loads(project.run_file.read_text())
    run["environment"] |= environment
    project.run_file.write_text(json.dumps(run))


@pytest.fixture
def recorded(project):
    kernel(project, LEAN)
    project.record().assert_outcomes(passed=1)
    return project


def test_unchanged_code_passes_and_nothing_is_written(recorded, monkeypatch):
    restamp(recorded, threads=64, hash_seed="7")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(summary := recorded.path / "summary.md"))
    before = recorded.stored_bytes()
    assert recorded.check().ret == 0
    assert recorded.stored_bytes() == before
    assert "no regression" in summary.read_text()


def test_a_worse_figure_fails_though_the_bound_holds(recorded):
    kernel(recorded, ALLOCATING)
    before, result = recorded.stored_bytes(), recorded.check()
    result.assert_outcomes(passed=1)
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*allocations: 0 -> 4,096", "*--- stored", "To store this run*machine=m*"])
    assert recorded.stored_bytes() == before


def test_tolerance_of_the_project_and_of_one_claim(recorded):
    kernel(recorded, LONGER)
    assert recorded.check().ret == 1
    assert recorded.check("--jitfold-tolerance=100%").ret == 0
    kernel(recorded, LONGER, "tolerance=1")
    assert recorded.check().ret == 0
    kernel(recorded, ALLOCATING, "tolerance=1")
    assert recorded.check().ret == 1


def test_across_versions_only_large_changes_fail(recorded):
    restamp(recorded, numba="0.59.0", llvm="14.0.6")
    run = json.loads(recorded.run_file.read_text())
    for claim in run["claims"].values():
        for figures in claim["figures"].values():
            figures["values"]["code bytes"] //= 2
            figures["values"]["instructions"] = int(figures["values"]["instructions"] * 0.9)
    recorded.run_file.write_text(json.dumps(run))
    result = recorded.check()
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*stored run of Numba 0.59.0*", "*other versions*", "changed: *code bytes*"])
    kernel(recorded, "math.sin(data[i])")
    result = recorded.check()
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*calls in loops: 0 ->*", "*vector share*"])


def test_improved_new_skipped_and_vanished_are_listed(project):
    others = "def test_skipped(jitfold): {}\ndef test_{}(jitfold): jitfold.check('n', 1, exactly=1)"
    project.write(KERNEL.format(ALLOCATING, "") + others.format("jitfold.check('n', 1, exactly=1)", "old"))
    project.record()
    project.write(
        KERNEL.format("np.full(2, data[i])[1] if i else 0", "") + others.format("pytest.skip()", "fresh")
    )
    project.check("--jitfold-tolerance=1").stdout.fnmatch_lines(
        ["improved: *allocations*", "new: *test_fresh", "skipped: *test_skipped*", "vanished: *test_old"]
    )


def test_own_numbers_are_gated_only_if_exact(project):
    source = "def test_n(jitfold): jitfold.check('n', {}, at_most=100, exact={})"
    for exact in (False, True):
        project.write(source.format(10, exact))
        project.record()
        project.write(source.format(20, exact))
        assert project.check().ret == int(exact)


def test_a_claim_that_becomes_refuted_fails(project):
    source = (
        "def test_n(jitfold):\n    with jitfold.refuted('now', when={0}): jitfold.check('n', {0}, at_most=0)"
    )
    project.write(source.format(False))
    project.record()
    project.write(source.format(True))
    assert project.check().ret == 1


def test_ratios_are_gated_only_when_asked(project):
    source = "def test_r(jitfold): jitfold(chain, 1.0, 100).assert_faster_than(jitfold(chain, 1.0, {}))"
    project.write(source.format(5000))
    project.record()
    project.write(source.format(500))
    assert project.check().ret == 0
    assert project.check("--jitfold-ratio-tolerance=0.3").ret == 1
    project.write(source.format(20))
    assert project.check("--jitfold-timing=report").ret == 0
    assert project.check("--jitfold-timing=report", "--jitfold-ratio-tolerance=0.3").ret == 1


def test_a_missing_or_incomparable_baseline_fails(recorded):
    missing = recorded.run("--jitfold-machine=other", "--jitfold-check")
    restamp(recorded, compiles_for="another", cpu="Another CPU")
    for result in (missing, recorded.check()):
        assert result.ret == 1
        result.stdout.fnmatch_lines(
            ["No baseline for machine *", "To store this run as the baseline: pytest *"]
        )
    assert not (recorded.reports / "other").exists()


def test_checking_nothing_fails(recorded):
    assert recorded.check("-k", "nothing_is_called_this").ret == 1


def test_diff_of_two_stored_runs(recorded, capsys):
    kernel(recorded, ALLOCATING)
    recorded.run("--jitfold-machine=worse")
    assert [main(["diff", *names]) for names in (["m", "m"], ["m", "worse"], ["m", "nobody"])] == [0, 1, 2]
    assert main(["diff", str(recorded.run_file), "reports/worse"]) == 1
    printed = capsys.readouterr()
    assert "allocations: 0 -> 4,096" in printed.out
    assert "Known: m, worse" in printed.err
