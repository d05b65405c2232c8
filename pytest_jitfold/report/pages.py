"""The page of each machine, and the page that sets machines side by side."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterator

from pytest_jitfold.errors import StoreError
from pytest_jitfold.report import audits, claims, wording
from pytest_jitfold.report.charts import Charts
from pytest_jitfold.report.markdown import link, page, table, text
from pytest_jitfold.results import journal
from pytest_jitfold.results.records import Run
from pytest_jitfold.results.store import Store, remove_others, write_file

_MARK = "<!-- Rendered by pytest-jitfold from the stored runs. Edits are lost. -->"


def publish(store: Store, everything: bool = False) -> list[str]:
    """Store the journals of ended runs, and render what they changed. Returns the machines rendered."""
    with store.locked():
        changed = journal.absorb(store)
        machines: dict[str, dict[str, Run]] = {}
        errors = []
        for machine in store.machines():
            try:
                runs = store.runs(machine)
            except StoreError as error:  # one machine's bad file must not hide another's results
                errors.append(str(error))
                continue
            if runs:
                machines[machine] = runs
                if everything or machine in changed or not (store.root / machine / "README.md").exists():
                    _machine(store, machine, runs)
        if errors:
            raise StoreError("\n".join(errors))
        if machines:
            _write(store, "README.md", _index(machines))
        return list(machines)


def _write(store: Store, name: str, parts: Iterator[str]) -> None:
    path = store.root / name
    if path.exists() and _MARK.encode() not in path.read_bytes():
        raise StoreError(
            f"{path} was not written by pytest-jitfold, so it was left as it is. The run is stored. "
            "Move that file and run `jitfold report`, or choose another folder with --jitfold-reports."
        )
    write_file(path, page([*parts, _MARK]))


def _machine(store: Store, machine: str, runs: dict[str, Run]) -> None:
    charts = Charts(store.root / machine)
    _write(store, f"{machine}/README.md", _front(machine, runs, charts))
    charts.tidy()
    others = list(runs)[1:]
    for name in others:
        run = runs[name]
        title = f"# {text(machine)}: {text(wording.title(run.environment))}"
        verdicts = wording.tally(run.claims.values()) or "An audit"
        summary = f"{verdicts}. Hardware and legend: {link(machine, 'README.md')}."
        parts = itertools.chain(
            [title, summary], audits.wins(run), claims.details(run, None), audits.details(run)
        )
        _write(store, f"{machine}/{name}.md", parts)
    remove_others(store.root / machine, r"py\d+\.\d+-numba.*\.md", others)


def _front(machine: str, runs: dict[str, Run], charts: Charts) -> Iterator[str]:
    first = next(iter(runs.values()))
    yield f"# {text(machine)}"
    yield from audits.wins(first)
    yield "## Runs"
    hardware = {
        f"{e.cpu} ({e.architecture}, {e.cores} cores, {e.system})": None
        for e in (r.environment for r in runs.values())
    }
    yield f"Hardware: {text('; '.join(hardware))}."
    rows = []
    for name, run in runs.items():
        e = run.environment
        label = (
            text(wording.title(e)) + " (this page)" if run is first else link(wording.title(e), f"{name}.md")
        )
        verdicts = [
            wording.tally(run.claims.values()),
            *(f"{len(a.kernels):,} audited" for a in run.audits.values()),
        ]
        versions = [
            text(e.cpu) * (len(hardware) > 1),
            text(f"{e.compiles_for} {e.settings}"),
            text(e.llvm),
            text(e.numpy),
        ]
        rows.append(
            [
                label,
                *versions,
                e.threads,
                ", ".join(filter(None, verdicts)),
                link("JSON", f"runs/{name}.json"),
            ]
        )
    yield table(["Run", "CPU", "Compiled for", "LLVM", "NumPy", "Threads", "Verdicts", "Data"], rows)
    used = {claim.verdict for run in runs.values() for claim in run.claims.values()}
    if used:
        yield "A verdict is that of one test case:"
        yield "\n".join(
            f"- **{verdict}**: {meaning}." for verdict, meaning in wording.MEANINGS.items() if verdict in used
        )
        yield "A speed is the other subject's time over this one's, with its confidence interval."
        yield "## Claims by environment and mode"
        yield from _matrix(
            [
                (link(wording.title(r.environment), "README.md" if r is first else f"{n}.md"), r)
                for n, r in runs.items()
            ]
        )
    yield from claims.details(first, charts)
    yield from audits.details(first)
    if charts.lacks_matplotlib:
        yield "For charts, install the `plot` extra and run `jitfold report`."


def _matrix(columns: list[tuple[str, Run]]) -> Iterator[str]:
    """A row for each claim. A cell is bold where a case's verdict differs from that in the first column."""
    everything = {test: claim for _, run in reversed(columns) for test, claim in run.claims.items()}
    reference = columns[0][1].claims
    rows: list[list[str]] = []
    differing: list[list[str]] = []
    for (_, title), tests in claims.grouped(everything).items():
        row, differs = [text(title)], False
        for _, run in columns:
            cases = {test: run.claims[test] for test in tests if test in run.claims}
            cell = wording.outcome(cases.values())
            stands_out = any(
                test in reference
                and claim.verdict != reference[test].verdict
                and "skipped" not in claim.verdict + reference[test].verdict
                for test, claim in cases.items()
            )
            row.append(f"**{cell}**" if stands_out else cell)
            differs |= stands_out
        (differing if differs else rows).append(row)
    headers = ["Claim", *(label for label, _ in columns)]
    if differing:
        yield "These differ. A bold verdict is not that of the first column."
        yield table(headers, differing)
        yield "These agree wherever they were judged." * bool(rows)
    yield table(headers, rows) if rows else ""


def _index(machines: dict[str, dict[str, Run]]) -> Iterator[str]:
    yield "# Reports"
    firsts = {machine: next(iter(runs.values())) for machine, runs in machines.items()}
    yield table(
        ["Machine", "CPU", "Newest run", "Its verdicts", "Runs"],
        [
            [
                link(machine, f"{machine}/README.md"),
                text(f"{run.environment.cpu} ({run.environment.architecture})"),
                text(wording.title(run.environment)),
                wording.tally(run.claims.values()) or "an audit",
                len(machines[machine]),
            ]
            for machine, run in firsts.items()
        ],
    )
    if any(run.claims for run in firsts.values()):
        yield "## Claims by machine"
        order = sorted(firsts, key=lambda machine: -len(machines[machine]))
        yield from _matrix([(link(machine, f"{machine}/README.md"), firsts[machine]) for machine in order])
    if len(machines) > 1:
        yield "## Exact figures across machines"
        yield "How many figures agree to the byte and the instruction, in runs with the same Numba and mode."
        for pair in itertools.combinations(machines, 2):
            yield from _agreement(pair, *(machines[machine].values() for machine in pair))


def _agreement(names: tuple[str, str], left: Collection[Run], right: Collection[Run]) -> Iterator[str]:
    yield f"### {text(names[0])} and {text(names[1])}"
    pairs = [
        (a, b)
        for a in left
        for b in right
        if (a.environment.numba, a.environment.mode) == (b.environment.numba, b.environment.mode)
    ]
    if not pairs:
        yield "They have no Numba version and mode in common."
        return
    a, b = max(pairs, key=lambda pair: pair[0].environment.compiles_for == pair[1].environment.compiles_for)
    same: Counter[str] = Counter()
    differing: dict[str, dict[str, None]] = {}
    total: Counter[str] = Counter()
    for test in sorted(a.claims.keys() & b.claims.keys(), key=wording.natural):
        for subject, figures in a.claims[test].figures.items():
            theirs = b.claims[test].figures.get(subject)
            for name in figures.values.keys() & (theirs.values.keys() if theirs else set()):
                total[name] += 1
                if theirs and figures.values[name] == theirs.values[name]:
                    same[name] += 1
                else:
                    differing.setdefault(name, {})[
                        a.claims[test].id or claims.function_of(test).partition("::")[2]
                    ] = None
    first, second = a.environment, b.environment
    yield text(f"Numba {first.numba}, compiled for {first.compiles_for} and for {second.compiles_for}.")
    rows = [
        [text(name), f"{same[name]:,} of {total[name]:,}", text(_some(list(differing.get(name, ()))))]
        for name in sorted(total)
    ]
    yield (
        table(["Figure", "Identical", "Differs in"], rows) if rows else "They have no exact figure in common."
    )


def _some(names: list[str]) -> str:
    return ", ".join(names[:12]) + f" and {len(names) - 12} more" * (len(names) > 12)
