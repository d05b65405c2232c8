"""The command line and the configuration file, resolved once."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, NamedTuple

import pytest

from pytest_jitfold import modes

_TIMING = ("enforce", "report", "skip")
_OPTIONS = {
    "machine": ("NAME", "", "store the run under reports/NAME and render the reports"),
    "reports": (
        "DIR",
        "reports",
        "the folder of stored runs and reports (default: reports, under the rootdir)",
    ),
    "timing": ("|".join(_TIMING), "enforce", "what timing claims may do (default: enforce)"),
    "target": ("CPU", "host", "compile for this CPU, such as x86-64-v3, so that unlike runners agree"),
    "mode": ("NAME", "default", f"a compiler configuration: {', '.join(modes.MODES)}"),
    "tolerance": ("SHARE", "0.02", "how far sizes and counts may grow under --jitfold-check (default: 0.02)"),
    "ratio_tolerance": ("SHARE", "", "also fail --jitfold-check when a speedup falls by this share"),
    "audit": ("PACKAGE", "", "record every function of these packages (comma-separated) that gets compiled"),
}


class Options(NamedTuple):
    machine: str
    reports: Path
    check: bool
    timing: str
    target: str
    mode: str
    tolerance: float
    ratio_tolerance: float | None
    audit: tuple[str, ...]
    stopwatch: bool
    probe: str


KEY = pytest.StashKey[Options]()
_PREPARED = pytest.StashKey[dict[str, str]]()


def add_to(parser: pytest.Parser) -> None:
    group = parser.getgroup("jitfold", "claims about Numba's machine code")
    for name, (metavar, default, text) in _OPTIONS.items():
        group.addoption(f"--jitfold-{name.replace('_', '-')}", metavar=metavar, help=text)
        parser.addini(f"jitfold_{name}", text, default=default)
    group.addoption(
        "--jitfold-check", action="store_true", help="compare with the stored run, and store nothing"
    )
    group.addoption("--jitfold-probe", choices=("agreement", "timing"), help="judge only this kind of claim")
    group.addoption(
        "--jitfold-stopwatch", action="store_true", help="also take each ratio with a plain stopwatch"
    )


def is_claim(item: pytest.Item) -> bool:
    return "jitfold" in getattr(item, "fixturenames", ()) or item.get_closest_marker("claim") is not None


def _value(config: pytest.Config, namespace: Any, name: str) -> str:
    given = getattr(namespace, f"jitfold_{name}", None)
    if given == "":
        raise pytest.UsageError(f"--jitfold-{name} is empty. Give it a value, or leave it out.")
    return str(config.getini(f"jitfold_{name}") if given is None else given).strip()


def _choice(config: pytest.Config, namespace: Any, name: str, choices: Any) -> str:
    value = _value(config, namespace, name).lower()
    if value not in choices:
        raise pytest.UsageError(f"--jitfold-{name}: {value!r} is not one of {', '.join(choices)}.")
    return value


def _share(config: pytest.Config, name: str) -> float | None:
    text = _value(config, config.option, name)
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1) if text else None
    except ValueError:
        share = -1
    if share is not None and not 0 <= share <= 1:
        raise pytest.UsageError(
            f"jitfold_{name}: {text!r} is not a share. Write 0.05 or 5% for five per cent."
        )
    return share


def prepare_compiler(config: pytest.Config, namespace: Any = None) -> None:
    """Set Numba's environment for the mode and the target, with a disk cache of our own."""
    namespace = namespace or config.known_args_namespace
    mode, target = (
        _choice(config, namespace, "mode", modes.MODES),
        _value(config, namespace, "target").lower(),
    )
    try:
        variables = config.stash[_PREPARED] = modes.variables(mode, target)
    except ValueError as error:
        raise pytest.UsageError(f"--jitfold-target: {error}.") from error
    if not variables and not _value(config, namespace, "audit"):
        return
    if "numba" in sys.modules and variables:
        raise pytest.UsageError(
            "Numba was imported before pytest-jitfold could set the mode or the target. "
            "Run pytest in a process of its own, and disable (-p no:NAME) any plugin that imports Numba."
        )
    import tempfile

    # Numba's cache ignores most settings, so code from one mode would be served to every later run.
    cache, environment = tempfile.TemporaryDirectory(prefix="jitfold-cache-"), pytest.MonkeyPatch()
    for name, value in {**variables, "NUMBA_CACHE_DIR": cache.name}.items():
        environment.setenv(name, value)
    config.add_cleanup(cache.cleanup)
    config.add_cleanup(environment.undo)
    if packages := _value(config, namespace, "audit"):
        from pytest_jitfold.plugin.audit import Auditor

        config.pluginmanager.register(Auditor(config, _packages(packages)), "jitfold-audit")


def explained_variables(config: pytest.Config) -> list[str]:
    return list(config.stash[_PREPARED])


def _packages(text: str) -> tuple[str, ...]:
    packages = tuple(part.strip() for part in text.split(",") if text)
    for package in packages:
        if not all(part.isidentifier() for part in package.split(".")):
            raise pytest.UsageError(
                f"--jitfold-audit: {package!r} is not a package name. Give the name you import."
            )
    return packages


def resolve(config: pytest.Config) -> Options:
    option = config.option
    if _PREPARED not in config.stash:  # loaded by a conftest.py, too late for the earlier hook
        prepare_compiler(config, option)
    machine, reports = _value(config, option, "machine"), _value(config, option, "reports")
    if machine:
        from pytest_jitfold.results.store import check_machine_name

        try:
            check_machine_name(machine)
        except ValueError as error:
            raise pytest.UsageError(f"--jitfold-machine: {error}") from error
    elif option.jitfold_check:
        raise pytest.UsageError(
            "--jitfold-check needs --jitfold-machine NAME, to know which stored run to use."
        )
    return Options(
        machine=machine,
        reports=config.rootpath / os.path.expanduser(reports),
        check=option.jitfold_check,
        timing=_choice(config, option, "timing", _TIMING),
        target=_value(config, option, "target").lower(),
        mode=_choice(config, option, "mode", modes.MODES),
        tolerance=_share(config, "tolerance") or 0.0,
        ratio_tolerance=_share(config, "ratio_tolerance"),
        audit=_packages(_value(config, option, "audit")),
        stopwatch=option.jitfold_stopwatch,
        probe=option.jitfold_probe or "",
    )
