"""Time to settle a 1.5x claim, without imports. Ours and pytest-benchmark's are medians of 7 processes."""

from statistics import median

from benchmarks import harness, pairs, peers


def settle_in_turn() -> list[float]:
    def settle(name: str) -> float:
        fast, slow = pairs.calls(name)
        return harness.seconds(fast.assert_faster_than, slow, by=1.5, same_result=False)

    return [settle(name) for name in ("2x apart", "compute-bound", "2x apart")]


def rows() -> harness.Rows:
    theirs = {
        "pytest-benchmark": median(peers.pytest_benchmark("2x apart")[0] for _ in range(7)),
        "pytest-codspeed": peers.codspeed_seconds("2x apart"),
        "pyperf": peers.pyperf_seconds("2x apart"),
    }
    ours = map(median, zip(*(harness.in_new_process(settle_in_turn) for _ in range(7)), strict=True))
    cases = {"first in the process": "20x", "a new signature": "20x", "a known signature": "100x"}
    for (case, goal), taken in zip(cases.items(), ours, strict=True):
        sooner = {f"{peer} ({time:.1f} s)": f"{time / taken:,.0f}x" for peer, time in theirs.items()}
        yield {"Claim": case, "Ours": f"{taken * 1e3:.1f} ms", "Goal": goal, **sooner}
