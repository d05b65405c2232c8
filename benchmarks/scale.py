"""Whole commands on claims of ten checks each. Goal: 10,000 checks cost at most ten times 1,000."""

from typing import Any

from benchmarks import harness

CLAIMS = """import pytest
@pytest.mark.parametrize("case", range({}))
def test_numbers(jitfold, case):
    for n in range(10): jitfold.check(f"number {{n}}", case + n, at_least=0, exact=True)
"""


def _times(checks: int) -> dict[str, float]:
    with harness.scratch() as folder:
        (folder / "test_numbers.py").write_text(CLAIMS.format(checks // 10))
        command = ("-c", "import sys, pytest_jitfold.cli as cli; sys.exit(cli.main())")
        commands: dict[str, tuple[Any, ...]] = {
            "store and render": (harness.pytest, "--jitfold-machine=m"),
            "--jitfold-check": (harness.pytest, "--jitfold-machine=m", "--jitfold-check"),
            "jitfold report": (harness.python, *command, "report"),
            "jitfold diff": (harness.python, *command, "diff", "m", "m"),
        }
        return {name: harness.seconds(*each, cwd=folder) for name, each in commands.items()}


def rows() -> harness.Rows:
    times = {checks: _times(checks) for checks in (1_000, 10_000, 100_000)}
    for name in times[1_000]:
        yield {"Command": name, **{f"{checks:,} checks": f"{t[name]:.2f} s" for checks, t in times.items()}}
