"""How often the first of a pair is called faster. Goals: 0 of 1,000 if identical, 99% if 5% apart."""

from contextlib import nullcontext

from benchmarks import harness, pairs, peers
from pytest_jitfold import ClaimFailed, Inconclusive

TRIALS, PEER_TRIALS, THRESHOLD = 1_000, 20, 1.02


def is_called_faster(name: str) -> bool:
    fast, slow = pairs.calls(name)
    try:
        fast.assert_faster_than(slow, same_result=False)
    except (ClaimFailed, Inconclusive):
        return False
    return True


def rows() -> harness.Rows:
    for condition, neighbour in (("quiet", nullcontext), ("bursty", harness.bursty_neighbour)):
        for name in ("identical", "5% apart"):
            with neighbour():
                ours = sum(is_called_faster(name) for _ in range(TRIALS))
                _, ratios = peers.pytest_benchmark(name, PEER_TRIALS)
            theirs = {
                f"pytest-benchmark's {by}": f"{sum(r[by] > THRESHOLD for r in ratios)} of {PEER_TRIALS}"
                for by in ratios[0]
            }
            yield {"Pair": name, "Core": condition, "Ours": f"{ours:,} of {TRIALS:,}", **theirs}
