"""Named compiler configurations and targets, as the environment variables that Numba reads at import."""

from __future__ import annotations

MODES: dict[str, dict[str, str]] = {
    "default": {},
    "no-opt": {"NUMBA_OPT": "0"},
    "no-vectorize": {"NUMBA_LOOP_VECTORIZE": "0", "NUMBA_SLP_VECTORIZE": "0"},
    "no-refprune": {"NUMBA_LLVM_REFPRUNE_PASS": "0"},
    "boundscheck": {"NUMBA_BOUNDSCHECK": "1"},
    "generic-cpu": {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""},
}

_V2 = "sse2 cx16 sahf popcnt sse3 ssse3 sse4.1 sse4.2"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
_V4 = f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"

# For each architecture, the CPUs whose needs we know, and so can check against the host.
TARGETS: dict[str, dict[str, str]] = {
    "x86_64": {
        "generic": "",
        "x86-64": "",
        "x86-64-v2": _V2,
        "x86-64-v3": _V3,
        "x86-64-v4": _V4,
        "haswell": _V3,
        "skylake": f"{_V3} adx",
        "skylake-avx512": f"{_V4} adx",
        "znver2": f"{_V3} adx sse4a",
        "znver3": f"{_V3} adx sse4a vaes",
    },
    "aarch64": {"generic": "", "cortex-a72": "crc", "neoverse-n1": "crc lse", "neoverse-v1": "crc lse sve"},
}


def variables(mode: str, target: str) -> dict[str, str]:
    """Raises ValueError for a target that this host cannot run."""
    if target == "host":
        return MODES[mode]
    import llvmlite.binding as llvm  # not Numba, which would read the environment too early

    architecture = llvm.get_process_triple().partition("-")[0].replace("arm64", "aarch64")
    known = TARGETS.get(architecture, {})
    if target not in known:
        raise ValueError(
            f"this {architecture} host cannot run {target!r}. Choose from: host, {', '.join(known)}"
        )
    features = llvm.get_host_cpu_features() if known[target] else {}
    missing = [feature for feature in known[target].split() if not features.get(feature)]
    if missing:
        raise ValueError(
            f"this host cannot run {target}: it lacks {', '.join(missing)}. Choose an older target"
        )
    # A CPU name alone would keep the host's features.
    return {"NUMBA_CPU_NAME": target, "NUMBA_CPU_FEATURES": "", **MODES[mode]}
