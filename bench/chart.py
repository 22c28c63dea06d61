"""Draws small bar charts side by side, as one SVG."""

from __future__ import annotations

from typing import NamedTuple


class Bar(NamedTuple):
    label: str
    value: float
    text: str


PANEL_WIDTH = 420
LABEL_WIDTH = 112
LONGEST_BAR = 230
LINE = 20


def draw(panels: dict[str, list[Bar]]) -> str:
    """Two panels to a row, each on a linear scale of its own. The first bar is ours."""
    height = LINE * (max(map(len, panels.values())) + 2)
    shapes = []
    for index, (title, bars) in enumerate(panels.items()):
        left, top = 12 + index % 2 * PANEL_WIDTH, 24 + index // 2 * height
        shapes.append(f'<text x="{left}" y="{top}" font-weight="bold">{title}</text>')
        for row, bar in enumerate(bars):
            x, y = left + LABEL_WIDTH, top + LINE * (row + 1)
            width = max(1, round(LONGEST_BAR * bar.value / max(b.value for b in bars)))
            colour = "#0b6bcb" if row == 0 else "#a9b1ba"
            shapes += [
                f'<text x="{x - 8}" y="{y}" text-anchor="end">{bar.label}</text>',
                f'<rect x="{x}" y="{y - 12}" width="{width}" height="15" fill="{colour}"/>',
                f'<text x="{x + width + 6}" y="{y}">{bar.text}</text>',
            ]
    size = f'width="{2 * PANEL_WIDTH}" height="{(len(panels) + 1) // 2 * height + 4}"'
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">',
        f'<rect {size} fill="white"/>',
        *shapes,
        "</svg>\n",
    ])
