"""The CPU per turn of each engine, as an SVG bar chart."""

from html import escape

from tests.load.engine import TITLE

_WIDTH, _LABELS, _BARS, _ROW = 760, 230, 440, 26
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
    height = y + _ROW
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
    own, engine, database = row["engine"] == TITLE, row["cpu_ms"], row["database_cpu_ms"]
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
