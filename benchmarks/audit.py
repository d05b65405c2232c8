"""A cold test run of a generated package, audited and not, at the same time. Goals: 3% more, and linear."""

import resource
from concurrent.futures import ProcessPoolExecutor

from benchmarks import harness

BODIES = (
    "for i in range(a.size): a[i] = a[i] * {0} + 1",
    "for i in range(1, a.size): a[i] = math.sin(a[i - 1]) + {0}",
    "for i in range(a.size): a[i] = (a[:i] * {0}).sum()",
    "for i in range(a.size):\n        for j in range(i):\n            if a[j] > {0}: a[i] += a[j]",
)
TESTS = """import numpy as np, pytest, kernels
@pytest.mark.parametrize("n", range({}))
def test_kernel(n): getattr(kernels, f"f{{n}}")(np.ones(4))
"""


def cpu_seconds(count: int, *options: str) -> float:
    with harness.scratch() as folder:
        functions = (f"@njit\ndef f{n}(a):\n    {BODIES[n % len(BODIES)].format(n)}\n" for n in range(count))
        (folder / "kernels.py").write_text("import math\nfrom numba import njit\n" + "".join(functions))
        (folder / "test_kernels.py").write_text(TESTS.format(count))
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        harness.pytest(*options, cwd=folder)
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def rows() -> harness.Rows:
    for count in (100, 1_000):
        with ProcessPoolExecutor(2) as pool:  # so that the machine's moods hit both alike
            sides = [(), ("--jitfold-audit=kernels", "--jitfold-machine=m")]
            plain, audited = (job.result() for job in [pool.submit(cpu_seconds, count, *s) for s in sides])
        yield {
            "Specialisations": f"{count:,}",
            "CPU time, plain": f"{plain:.1f} s",
            "Audited": f"{audited:.1f} s",
            "Added": f"{audited / plain - 1:+.1%}",
            "Added for each": f"{(audited - plain) / count * 1e3:.1f} ms",
        }
