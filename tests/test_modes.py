"""Modes, targets, workers and the protocol. Numba reads its settings at import, so these are processes."""

import json
import platform
import sys

import llvmlite.binding as llvm
import pytest

from pytest_jitfold import modes
from pytest_jitfold.cli import main

VECTORS = """
@pytest.mark.claim("SIMD", breaks_in=("no-vectorize", "no-opt"))
def test_breaks(jitfold): jitfold(add_one, floats(), floats()).assert_vectorized()
"""
TIMED = """
@pytest.mark.parametrize("n", range(4))
def test_timed(jitfold, n): jitfold(chain, 1.0, 100).assert_faster_than(jitfold(chain, 1.0, 1000), by=2)
"""


def test_a_mode_breaks_skips_and_spares_the_users_cache(project):
    project.pytester.makeconftest("import numba")
    project.write(
        VECTORS
        + """
@pytest.mark.claim("Survives", breaks_in="no-vectorize")
def test_survives(jitfold): jitfold(cached, 1).assert_no_allocations()
@pytest.mark.claim("Pointless", skip_in="no-vectorize")
def test_skipped(jitfold): assert False
@njit(cache=True)
def cached(x): return x
"""
    )
    project.record("-k", "test_breaks").assert_outcomes(passed=1)
    result = project.spawn("--jitfold-machine=m", "--jitfold-mode=no-vectorize")
    result.assert_outcomes(passed=1, failed=1, skipped=1)
    result.stdout.fnmatch_lines(["*must break in mode no-vectorize, but it survived*"])
    assert "| SIMD | holds | **broken by mode** |" in project.page
    assert not list(project.path.rglob("*.nbi"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 targets")
def test_a_target_decides_the_instructions(project):
    project.write("""
        def test_narrow(jitfold):
            listing = jitfold(add_one, floats(), floats()).code.bare_listing
            assert "addpd xmm" in listing and "vaddpd" not in listing
    """)
    project.spawn("--jitfold-target=x86-64-v2").assert_outcomes(passed=1)


def test_a_target_that_the_host_lacks_is_refused(monkeypatch):
    monkeypatch.setattr(llvm, "get_process_triple", lambda: "x86_64-unknown-linux-gnu")
    monkeypatch.setattr(llvm, "get_host_cpu_features", lambda: {"sse2": True})
    with pytest.raises(ValueError, match="it lacks .*avx2"):
        modes.variables("default", "x86-64-v3")


def test_workers_lose_and_disable_nothing(project):
    project.write(TIMED)
    result = project.spawn("-n2", "--jitfold-machine=m", "--benchmark-json=out.json")
    result.stdout.fnmatch_lines(["Claims: 4 hold"])
    assert [claim["checks"][0]["verdict"] for claim in project.claims.values()] == ["holds"] * 4
    assert len(json.loads((project.path / "out.json").read_text())["benchmarks"]) == 8


def test_workers_inherit_the_mode(project):
    project.write(VECTORS)
    project.spawn("-n1", "--jitfold-mode=no-vectorize").stdout.fnmatch_lines(["Claims: 1 broken by mode"])


def test_a_worker_in_another_environment_is_recorded_as_itself(project):
    project.write("def test_a(jitfold): jitfold(plus_one, 1).assert_no_calls()")
    worker = f"popen//python={sys.executable}"
    workers = ["--tx", worker, "--tx", f"{worker}//env:NUMBA_OPT=1"]
    project.spawn("--dist=each", *workers, "--jitfold-machine=m").assert_outcomes(passed=2)
    runs = [json.loads(path.read_text()) for path in project.reports.glob("m/runs/*.json")]
    assert sorted(run["environment"].get("settings", "") for run in runs) == ["", "NUMBA_OPT=1"]


def test_the_protocol_runs_the_controls_and_every_mode(project, capfd):
    project.write(VECTORS + TIMED)
    assert main(["protocol", "--machine=m", "-q", "-k", "test_breaks or 0"]) == 0
    assert "The stopwatch contradicts 0 of 1 ratios" in capfd.readouterr().out
    assert len(list(project.reports.glob("m/runs/*.json"))) == len(modes.MODES)


def test_the_protocol_stops_at_a_disagreement(project, capfd):
    project.write("def test_a(jitfold): jitfold(plus_one, 1).assert_faster_than(jitfold(plus_one, 2))")
    assert main(["protocol", "--machine=m"]) == 1
    assert "stopped at: Agreement" in capfd.readouterr().out
    assert not project.reports.exists()
