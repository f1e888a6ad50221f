"""A run over time, drawn with matplotlib."""

from __future__ import annotations

import errno
import functools
from typing import TYPE_CHECKING, Any

from ._errors import NoDataError, NotFoundError
from ._optional import need

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ._run import Run

_POINTS = 300
_OPERATORS = 6
_NAME_CHARACTERS = 24
_REST = "(the rest)"
_COLOURS = {
    "running": "tab:green",
    "queued": "tab:red",
    "storage": "tab:blue",
    "network": "tab:purple",
    "timer": "tab:olive",
    "lock": "tab:orange",
    "pipe": "tab:cyan",
    "paging": "tab:brown",
    "collective": "tab:pink",
    "device": "darkgreen",
    "terminal": "tan",
    "stopped": "dimgray",
    "deadlock": "black",
    "absent": "whitesmoke",
    "unknown": "lightgray",
    _REST: "lightgray",
}


class _Window:
    """A window's samples, merged so that there are few enough to draw. Unknown is NaN."""

    def __init__(self, run: Run, origin_ns: int, start: int, end: int) -> None:
        self.numpy = numpy = need("numpy", "plot")
        self._run, self._edges_ns = run, (start, end)
        times = run.series("system", 0, "cpu.total", start, end).times_ns
        if len(times) < 2:
            raise NoDataError(errno.ENODATA, "a plot needs at least two samples")
        # A sample tells of the time since the one before, so the first only marks the edge.
        self._times = numpy.array(times)
        self._starts = numpy.arange(0, len(times) - 1, -(-len(times) // _POINTS))
        self.edges_s = (self._times[[*self._starts, -1]] - origin_ns) / 1e9

    def values(self, scope: str, id: int | str, metric: str, is_peak: bool = False) -> Any:
        numpy = self.numpy
        values = numpy.full(len(self._times), numpy.nan)
        try:
            series = self._run.series(scope, id, metric, self._edges_ns[0], int(self._times[-1]))
        except (NotFoundError, NoDataError):
            return values[self._starts]
        places = numpy.searchsorted(self._times, series.times_ns)
        values[places] = numpy.array(series.values, dtype=float)
        if is_peak:
            return numpy.fmax.reduceat(values[1:], self._starts)
        lengths = numpy.diff(self._times)
        known = numpy.add.reduceat(lengths * numpy.isfinite(values[1:]), self._starts)
        sums = numpy.add.reduceat(lengths * numpy.nan_to_num(values[1:]), self._starts)
        return sums / numpy.where(known > 0, known, numpy.nan)


def _cpu(window: _Window, summary: dict[str, Any]) -> dict[str, Any]:
    numpy = window.numpy
    names = [row["name"] for row in summary["operators"][:_OPERATORS]]
    layers = {name: window.values("operator", name, "cpu.total") / 100 for name in names}
    total = window.values("tree", 0, "cpu.total") / 100
    rest = total - numpy.nansum([0 * total, *layers.values()], axis=0)
    if numpy.nansum(rest) > numpy.nansum(total) / 200:
        layers[_REST] = rest.clip(0)
    return layers


def _in_unit(layers: dict[str, Any], numpy: Any) -> tuple[str, dict[str, Any]]:
    most = max(numpy.nanmax(values) for values in layers.values())
    power = min(4, max(0, int(most).bit_length() - 1) // 10)
    unit = ["B", "KiB", "MiB", "GiB", "TiB"][power]
    return unit, {name: values / 1024**power for name, values in layers.items()}


def _panels(window: _Window, summary: dict[str, Any]) -> list[tuple[str, bool, dict[str, Any]]]:
    """Each has its title, whether it is stacked, and its layers. {} stands for a unit of bytes."""
    tree = functools.partial(window.values, "tree", 0)
    if summary["mode"] == "system":
        system = functools.partial(window.values, "system", 0)
        return [
            ("CPU, %", True, {mode: system(f"cpu.{mode}") for mode in ("user", "system")}),
            ("memory, {}", False, {"used": system("memory.used", is_peak=True)}),
        ]
    states = dict.fromkeys(row["state"] for row in summary["wall_time"] or [])
    moved = {
        "storage read": "io.read",
        "pages dirtied": "io.write",
        "received": "network.received",
        "sent": "network.sent",
    }
    return [
        ("CPU, cores", True, _cpu(window, summary)),
        ("wall time, %", True, {state: tree(f"wall.{state}") for state in states}),
        ("memory, {}", False, {"needed": tree("memory.needed", is_peak=True)}),
        ("I/O, {}/s", False, {name: tree(metric) for name, metric in moved.items()}),
        ("GPU, %", False, {"kernels": tree("gpu.utilization")}),
    ]


def _label(name: str) -> str:
    """Two dollar signs would make a formula of it."""
    name = "".join(each if each.isprintable() else repr(each)[1:-1] for each in name)
    cut = name if len(name) <= _NAME_CHARACTERS else name[:_NAME_CHARACTERS] + "…"
    return cut.replace("$", r"\$")


def _draw(axes: Any, window: _Window, title: str, is_stacked: bool, layers: dict[str, Any]) -> None:
    numpy, floor, handles = window.numpy, 0, []
    if "{}" in title:
        unit, layers = _in_unit(layers, numpy)
        title = title.format(unit)
    for place, (name, values) in enumerate(layers.items()):
        steps = numpy.append(values[:1], values)
        colour = _COLOURS.get(name, f"C{place}")
        if is_stacked:
            top = floor + numpy.nan_to_num(steps)
            handles.append(
                axes.fill_between(window.edges_s, floor, top, step="pre", color=colour, linewidth=0)
            )
            floor = top
        else:
            handles += axes.step(window.edges_s, steps, where="pre", color=colour, linewidth=1.2)
    # The names are set afterwards, since a legend drops those that start with an underscore.
    aside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    legend = axes.legend(handles, ["name"] * len(handles), frameon=False, fontsize="small", **aside)
    for text, name in zip(legend.get_texts(), layers):
        text.set_text(_label(name))
    axes.set(ylabel=title, xlim=window.edges_s[[0, -1]])
    axes.set_ylim(0, axes.dataLim.y1 * 1.05)
    for side in ("top", "right"):
        axes.spines[side].set_visible(False)


def plot(run: Run, start: int, end: int) -> Figure:
    pyplot = need("matplotlib.pyplot", "plot")
    summary = run.summary()
    if summary["mode"] == "imported":
        raise NoDataError(errno.ENODATA, "an imported trace has no samples; try `mssample view`")
    window = _Window(run, run.time_range()[0], start, end)
    panels = [
        (title, is_stacked, shown)
        for title, is_stacked, layers in _panels(window, summary)
        if (shown := {name: values for name, values in layers.items() if (values > 0).any()})
    ]
    if not panels:
        raise NoDataError(errno.ENODATA, "the samples hold nothing to plot")
    size = (9, 0.6 + 1.6 * len(panels))
    figure, grid = pyplot.subplots(
        len(panels), sharex=True, squeeze=False, figsize=size, constrained_layout=True
    )
    for axes, panel in zip(grid[:, 0], panels):
        _draw(axes, window, *panel)
    grid[-1, 0].set_xlabel("seconds")
    figure.align_ylabels()
    if "inline" in pyplot.get_backend():
        # A notebook draws the figures that are open at a cell's end, so this one would come twice.
        figure._repr_html_ = functools.partial(pyplot.close, figure)
    return figure
