"""Charts as SVG files. Each is named by its data, so an unchanged chart is not drawn again."""

from __future__ import annotations

import hashlib
import importlib.util
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_jitfold.results.records import Check
from pytest_jitfold.results.store import remove_others, write_file

MOST_ROWS, _MOST_CHARTS = 80, 60
_COLOURS = {"holds": "#1a7f37", "refuted": "#cf222e"}
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "jitfold", "font.size": 9, "text.parse_math": False}


class Charts:
    def __init__(self, machine: Path) -> None:
        self._folder = machine / "charts"
        self._used: list[str] = []
        self.lacks_matplotlib = False

    def ratios(self, rows: list[tuple[str, Check]]) -> str:
        rows = rows[:MOST_ROWS]

        def draw(axes: Any) -> None:
            for y, (_, check) in enumerate(rows):
                colour = _COLOURS.get(check.verdict, "#9a6700")
                axes.plot(
                    [check.low or check.value, check.high or check.value], [y, y], color=colour, linewidth=2
                )
                axes.plot(check.value, y, "o", color=colour, markersize=4)
                axes.plot(check.limits, [y] * len(check.limits), "|", color="black", markersize=9)
            axes.axvline(1, color="#bbb", linewidth=0.8, zorder=0)
            axes.set_yticks(range(len(rows)), [label[:70] for label, _ in rows])
            axes.set(xscale="log", ylim=(len(rows) - 0.4, -0.6))
            axes.set_xlabel("speedup and interval; a black bar is the bound. Green holds, red is refuted")
            _plain_ticks(axes.xaxis, "{x:g}x")

        return self._chart("Timing ratios against their bounds", rows, 0.7 + 0.19 * len(rows), draw)

    def series(self, check: Check) -> str:
        series = check.series

        def draw(axes: Any) -> None:
            if "batches" in series:
                axes.plot(range(1, len(series["batches"]) + 1), [s * 1e6 for s in series["batches"]], "o-")
                axes.set(xlabel="batch", ylabel="µs for the batch")
                axes.xaxis.get_major_locator().set_params(integer=True)
            else:
                steps = [f"p{share * 100:g}" for share in series["quantiles"]]
                for side, name in (("this", check.subject), ("other", check.bound.partition(" than ")[2])):
                    axes.plot(
                        steps,
                        [s * 1e6 for s in series[side]],
                        "o-",
                        label=f"{side}: {name.partition('(')[0]}",
                    )
                axes.set(xlabel="quantile of single calls", ylabel="µs for a call")
                axes.legend()
            axes.set_yscale("log")
            _plain_ticks(axes.yaxis, "{x:,g}")

        return self._chart(
            "Warm-up by batch" if "batches" in series else "Both distributions", check, 2.4, draw
        )

    def _chart(self, caption: str, data: object, height: float, draw: Callable[[Any], None]) -> str:
        if len(self._used) >= _MOST_CHARTS:
            return ""
        name = hashlib.sha256(repr(data).encode()).hexdigest()[:12]
        path = self._folder / f"{name}.svg"
        if not path.exists():
            if not importlib.util.find_spec("matplotlib"):
                self.lacks_matplotlib = True
                return ""
            write_file(path, _svg(height, draw))
        self._used.append(name)
        return f"![{caption}](charts/{name}.svg)"

    def tidy(self) -> None:
        remove_others(self._folder, r"[0-9a-f]{12}\.svg", self._used)


def _plain_ticks(axis: Any, pattern: str) -> None:
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high / low < 300 else (1,)))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda x, _: pattern.format(x=x))


def _svg(height: float, draw: Callable[[Any], None]) -> str:
    import warnings

    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.simplefilter("ignore")  # of glyphs that its font lacks; the viewer's fonts draw the text
        figure = Figure(figsize=(9, height + 0.3), layout="constrained")
        axes = figure.subplots()
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    return buffer.getvalue()
