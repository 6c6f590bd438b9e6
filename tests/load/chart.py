"""The SVG charts: the CPU per turn of each engine, and the learning curves."""

from html import escape
from itertools import groupby

from tests.load.engine import TITLE

_WIDTH, _LABELS, _BARS, _ROW = 760, 230, 440, 26
_PLOT_WIDTH, _PLOT_HEIGHT = 305, 150
_OWN, _PEER, _DATABASE, _INK = "#0f766e", "#64748b", "#cbd5e1", "#0f172a"


def chart(results):
    turns = results["sizes"]["long_history"]
    panels = {
        "New conversations": results["cpu"],
        f"After {turns:,} turns": [row for row in results["history"] if row["history"] == turns],
    }
    scale = _BARS / max(row["cpu_ms"] + row["database_cpu_ms"] for rows in panels.values() for row in rows)
    parts = [_text(16, 28, "CPU per turn in ms: the engine (dark) + PostgreSQL (light). Less is better.", bold=True)]
    y = 36
    for title, rows in panels.items():
        y += _ROW + 4
        parts.append(_text(16, y, title, bold=True))
        for row in sorted(rows, key=lambda row: row["cpu_ms"]):
            y += _ROW
            parts += _bar(y, row, scale)
    return _svg(parts, y + _ROW)


def _svg(parts, height):
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
            f'viewBox="0 0 {_WIDTH} {height}" font-family="system-ui, sans-serif" font-size="13" fill="{_INK}">',
            f'<rect width="{_WIDTH}" height="{height}" rx="6" fill="#fff"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _bar(y, row, scale):
    own, engine, database = row["engine"].startswith(TITLE), row["cpu_ms"], row["database_cpu_ms"]
    return [
        _text(28, y, row["engine"], bold=own),
        _rectangle(_LABELS, y, engine * scale, _OWN if own else _PEER),
        _rectangle(_LABELS + engine * scale, y, database * scale, _DATABASE),
        _text(_LABELS + (engine + database) * scale + 6, y, f"{engine:.1f} + {database:.1f}", bold=own),
    ]


def _rectangle(x, y, width, colour):
    return f'<rect x="{x:.1f}" y="{y - 13}" width="{width:.1f}" height="17" fill="{colour}"/>'


def _text(x, y, words, *, bold=False):
    return f'<text x="{x:.1f}" y="{y}" font-weight="{600 if bold else 400}">{escape(words)}</text>'


def learning_curves(runs):
    """A row for each file: the share decided with no model call and its agreement, and the same around a swap."""
    parts = [
        _text(
            16,
            28,
            "Messages decided with no model call (green), and the share of those that was right (grey)",
            bold=True,
        ),
        _text(16, 46, "The data's labels stood in for the orchestrator's model."),
    ]
    for number, run in enumerate(runs):
        top, swap = 90 + number * (_PLOT_HEIGHT + 70), run["swap"]
        parts += _plot(56, top, run["file"], run["curve"], run["messages"])
        parts += _plot(426, top, f"Only {' and '.join(swap['labels'])}", swap["curve"], run["messages"], swap["at"])
    return _svg(parts, 70 + len(runs) * (_PLOT_HEIGHT + 70))


def _plot(left, top, title, curve, messages, swapped_at=None):
    def x(message):
        return left + message / messages * _PLOT_WIDTH

    def y(share):
        return top + (1 - share) * _PLOT_HEIGHT

    parts = [_text(left, top - 12, title, bold=True)]
    for share in 0, 0.25, 0.5, 0.75, 1:
        parts += (
            _line([(x(0), y(share)), (x(messages), y(share))], _DATABASE, 1),
            _text(left - 40, y(share) + 4, f"{share:.0%}"),
        )
    parts += (
        _text(x(message) - 4 * len(str(message)), y(0) + 18, f"{message:,}")
        for message in range(0, messages + 1, 1_000)
    )
    if swapped_at:
        parts += (
            _line([(x(swapped_at), y(0)), (x(swapped_at), y(1))], _INK, 1),
            _text(x(swapped_at) - 62, y(0) - 8, "swapped"),
        )
    for column, colour in (2, _PEER), (1, _OWN):
        for known, points in groupby(curve, key=lambda point: point[column] is not None):
            parts += [_line([(x(point[0]), y(point[column])) for point in points], colour, 2)] if known else []
    return parts


def _line(points, colour, width):
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'
