"""What a run records of the hardware and the compiler. Nothing here names a host, a user or a path."""

from __future__ import annotations

import hashlib
import os
import platform
from collections.abc import Collection
from functools import cache
from typing import Any

import cpuinfo
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.registry import cpu_target

_CHANGE_THE_CODE = (
    "OPT LOOP_VECTORIZE SLP_VECTORIZE LLVM_REFPRUNE_PASS LLVM_REFPRUNE_FLAGS BOUNDSCHECK CPU_NAME "
    "CPU_FEATURES ENABLE_AVX DEBUGINFO EXTEND_VARIABLE_LIFETIMES DISABLE_JIT"
)


@cache
def _cpu_name() -> str:
    return str(cpuinfo.get_cpu_info().get("brand_raw") or llvm.get_host_cpu_name())


def describe(explained: Collection[str]) -> dict[str, Any]:
    """`explained` are the variables that the mode and the target have set."""
    triple, cpu, features = cpu_target.target_context.codegen().magic_tuple()
    variables = [f"NUMBA_{name}" for name in _CHANGE_THE_CODE.split()]
    return {
        "cpu": _cpu_name(),
        "architecture": triple.partition("-")[0].replace("arm64", "aarch64"),
        "system": platform.system(),
        "cores": os.cpu_count() or 1,
        "threads": numba.config.NUMBA_NUM_THREADS,
        "python": platform.python_version(),
        "numba": numba.__version__,
        "llvm": ".".join(map(str, llvm.llvm_version_info)),
        "numpy": np.__version__,
        "compiles_for": cpu,
        "features": hashlib.sha256(",".join(sorted(features.split(","))).encode()).hexdigest()[:8],
        "hash_seed": os.environ.get("PYTHONHASHSEED", "random").replace("random", ""),
        "settings": " ".join(
            f"{n}={os.environ[n]}" for n in variables if n in os.environ and n not in explained
        ),
    }
