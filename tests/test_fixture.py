"""The fixture, the marker and the options, through pytest."""

import json

import pytest

TIMED = """
def test_fast(jitfold):
    jitfold(chain, 1.0, 100).assert_faster_than(jitfold(chain, 1.0, 1000), by=2)
def test_slow(jitfold):
    jitfold(chain, 1.0, 1000).assert_no_allocations()
    jitfold(chain, 1.0, 1000).assert_faster_than(jitfold(chain, 1.0, 100))
"""


def test_a_run_that_does_not_use_us_imports_and_writes_nothing(project):
    project.pytester.makepyfile("""
        import sys
        def test_plain():
            assert not {"numba", "numpy", "scipy", "capstone", "llvmlite", "msgspec"} & set(sys.modules)
    """)
    before = set(project.path.rglob("*"))
    result = project.spawn("-p", "no:cacheprovider", "-p", "no:hypothesispytest")
    result.assert_outcomes(passed=1)
    assert "= jitfold =" not in result.stdout.str()
    written = {path.name for path in set(project.path.rglob("*")) - before if path.is_file()}
    assert written == {"stdout", "stderr"}
    assert not project.reports.exists()


def test_without_a_machine_nothing_is_stored(project):
    project.write("def test_a(jitfold): jitfold(plus_one, 1).assert_no_allocations()")
    project.run().stdout.fnmatch_lines(["Claims: 1 holds"])
    assert not project.reports.exists()


def test_every_kind_of_ending_appears_as_such(project):
    project.write("""
        @pytest.mark.claim("Adding is free", id="A1", article="13 bytes")
        def test_holds(jitfold): jitfold(plus_one, 1).assert_code_size(at_most=64)
        def test_fails(jitfold): jitfold(row_norms, np.ones((5, 3)), np.ones(5)).assert_no_allocations()
        def test_unmeasurable(jitfold): jitfold(len, "").assert_no_calls()
        def test_skipped(jitfold): pytest.skip("no such CPU")
        def test_measures_nothing(jitfold): pass
        def test_fails_later(jitfold):
            jitfold.check("n", 1, exactly=1)
            assert False
        @pytest.mark.xfail
        def test_xfails(jitfold): jitfold.check("n", 1, exactly=2)
    """)
    result = project.record()
    result.stdout.fnmatch_lines(
        ["*kernels.py:*5 x  out*", "Claims: 1 holds, 1 skipped, 1 unchecked, 1 unmeasurable, 3 failed"]
    )
    assert "probe.py" not in result.stdout.str()
    for expected in ("A1: Adding is free", "13 bytes", "at most 64", "no such CPU", "made 5 allocations"):
        assert expected in project.page
    assert not any(str(project.path).encode() in data for data in project.stored_bytes().values())


def test_refuted_must_be_refuted(project):
    project.write("""
        def test_is(jitfold):
            with jitfold.refuted("known"): jitfold.check("n", 2, at_most=1)
        def test_holds_after_all(jitfold):
            with jitfold.refuted("known"): jitfold.check("n", 1, at_most=1)
        def test_wraps_nothing(jitfold):
            with jitfold.refuted("known"): pass
        def test_unmeasurable(jitfold):
            with jitfold.refuted("known"): jitfold(len, "").assert_no_calls()
        def test_not_here(jitfold):
            with jitfold.refuted("known", when=False): jitfold.check("n", 2, at_most=1)
    """)
    result = project.record()
    result.assert_outcomes(passed=1, failed=4)
    result.stdout.fnmatch_lines(["*Marked as refuted (known), but it holds*", "Claims: 1 refuted, *"])


def test_an_observed_timing_cannot_fail_and_is_not_shown_as_holding(project):
    project.write("""
        def observe(jitfold):
            with jitfold.observed("this CPU"):
                jitfold(chain, 1.0, 1000).assert_faster_than(jitfold(chain, 1.0, 100))
        def test_with_an_exact_claim(jitfold):
            observe(jitfold)
            jitfold.check("n", 1, exactly=1)
        def test_alone(jitfold): observe(jitfold)
        def test_exact_inside(jitfold):
            with jitfold.observed("this CPU"): jitfold.check("n", 1, exactly=2)
    """)
    project.record().assert_outcomes(passed=1, failed=2)
    assert "observed (timing: refuted)" in project.page
    skipping = project.run("--jitfold-timing=skip", "-k", "exact_claim")
    skipping.stdout.fnmatch_lines(["Claims: 1 timing skipped", "*skipped by --jitfold-timing skip: 1"])


@pytest.mark.parametrize(
    ("option", "outcomes", "line"),
    [
        ("--jitfold-timing=enforce", {"passed": 1, "failed": 1}, "Claims: 1 holds, 1 failed"),
        ("--jitfold-timing=REPORT", {"passed": 2}, "refuted, not enforced: *test_slow*"),
        ("--jitfold-timing=skip", {"passed": 1, "skipped": 1}, "*skipped by --jitfold-timing skip: 2"),
        ("--benchmark-disable", {"passed": 1, "skipped": 1}, "*skipped by --benchmark-disable: 2"),
        ("--jitfold-probe=agreement", {"passed": 2}, "Claims: 1 timing skipped, 1 partly judged"),
        ("--jitfold-probe=timing", {"passed": 1, "failed": 1}, "Claims: 1 holds, 1 failed"),
        ("--benchmark-skip", {"skipped": 2}, "Claims: 2 skipped"),
        ("--benchmark-only", {"passed": 1, "failed": 1}, "Claims: 1 holds, 1 failed"),
    ],
)
def test_flags_that_govern_timing(project, option, outcomes, line):
    project.write(TIMED)
    result = project.run(option)
    result.assert_outcomes(**outcomes)
    result.stdout.fnmatch_lines([line])


def test_timed_sides_reach_pytest_benchmark(project):
    project.write(TIMED)
    first = project.run("-k", "test_fast", "--benchmark-autosave", "--benchmark-json=out.json")
    first.stdout.fnmatch_lines(["test_fast:chain *", "test_fast:chain#2 *"])
    fast, slow = (
        b["stats"]["median"] for b in json.loads((project.path / "out.json").read_text())["benchmarks"]
    )
    assert slow > 2 * fast
    project.run("-k", "test_fast", "--benchmark-compare").stdout.fnmatch_lines(["test_fast:chain (0001*"])


def test_warmup_is_charted(project):
    project.write("""
        def test_first(jitfold):
            batches = jitfold.warmup(njit(lambda x: x), 1, batches=4)
            jitfold.check("first over last", batches[0] / batches[-1], at_least=5)
    """)
    project.record().assert_outcomes(passed=1)
    assert "![Warm-up by batch](charts/" in project.page


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--jitfold-machine=../up", "*a label, not a path*"),
        ("--jitfold-machine=a/b", "*a label, not a path*"),
        ("--jitfold-machine=", "*is empty*"),
        ("--jitfold-check", "*needs --jitfold-machine*"),
        ("--jitfold-timing=often", "*not one of enforce*"),
        ("--jitfold-mode=fast", "*not one of default*"),
        ("--jitfold-target=z80", "*cannot run 'z80'*"),
        ("--jitfold-tolerance=lots", "*not a share*"),
        ("--jitfold-audit=src/pkg", "*not a package name*"),
    ],
)
def test_a_bad_option_is_a_usage_error(project, option, cause):
    result = project.run(option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([cause])
    assert not project.reports.exists()


def test_a_bad_marker_is_an_error(project):
    project.write("""
        @pytest.mark.claim("x", breaks_in="no-such")
        def test_mode(jitfold): pass
        @pytest.mark.claim("x", tolerence=0.1)
        def test_spelling(jitfold): pass
    """)
    result = project.record()
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(["*names no mode*", "*has no tolerence=*"])


def test_settings_live_in_the_configuration_file(project):
    project.pytester.makeini("[pytest]\njitfold_machine = box\njitfold_reports = out\njitfold_timing = skip")
    project.write(TIMED)
    project.run().assert_outcomes(passed=1, skipped=1)
    assert (project.path / "out" / "box" / "README.md").exists()
