"""How many of 100 new processes give a 99% interval that holds their long-run ratio. Goal: 97."""

from statistics import geometric_mean, median

from benchmarks import harness, pairs

PROCESSES = 100
KINDS = ("compute-bound", "memory-bound", "allocating", "string")


def intervals() -> list[tuple[float, float, float]]:
    speedups = (fast.speedup_over(slow) for fast, slow in map(pairs.calls, KINDS))
    return [(speedup.estimate, speedup.low, speedup.high) for speedup in speedups]


def rows() -> harness.Rows:
    found = [harness.in_new_process(intervals) for _ in range(PROCESSES)]
    for kind, each in zip(KINDS, zip(*found, strict=True), strict=True):
        estimates = [estimate for estimate, _, _ in each]
        long_run = geometric_mean(estimates)
        yield {
            "Subjects": kind,
            "Held": sum(low <= long_run <= high for _, low, high in each),
            "Long-run ratio": f"{long_run:.2f}x",
            "Estimates": f"{min(estimates):.2f}x to {max(estimates):.2f}x",
            "Median half-width": f"{median((high / low) ** 0.5 - 1 for _, low, high in each):.1%}",
        }
