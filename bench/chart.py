"""Draws small bar charts side by side, as one SVG."""

from __future__ import annotations

import math
from typing import NamedTuple


class Bar(NamedTuple):
    label: str
    value: float
    text: str


COLUMNS = 4
PANEL_WIDTH = 220
LABEL_WIDTH = 88
LONGEST_BAR = 74
LINE = 16
MARGIN = 12


def panel(title: str, bars: list[Bar], left: int, top: int) -> list[str]:
    """Each panel has a linear scale of its own. The first bar is ours."""
    shapes = [f'<text x="{left}" y="{top}" font-weight="bold">{title}</text>']
    for row, bar in enumerate(bars):
        x, y = left + LABEL_WIDTH, top + LINE * (row + 1)
        width = max(1, round(LONGEST_BAR * bar.value / max(b.value for b in bars)))
        colour = "#0b6bcb" if row == 0 else "#a9b1ba"
        shapes += [
            f'<text x="{x - 6}" y="{y}" text-anchor="end">{bar.label}</text>',
            f'<rect x="{x}" y="{y - 10}" width="{width}" height="12" fill="{colour}"/>',
            f'<text x="{x + width + 4}" y="{y}">{bar.text}</text>',
        ]
    return shapes


def draw(sections: dict[str, dict[str, list[Bar]]]) -> str:
    """Each section is a heading above rows of panels."""
    shapes = []
    top = MARGIN + LINE
    for heading, panels in sections.items():
        shapes.append(f'<text x="{MARGIN}" y="{top}" font-size="15">{heading}</text>')
        top += LINE * 3 // 2
        height = LINE * (max(map(len, panels.values())) + 2)
        for index, (title, bars) in enumerate(panels.items()):
            row, column = divmod(index, COLUMNS)
            shapes += panel(title, bars, MARGIN + column * PANEL_WIDTH, top + row * height)
        top += math.ceil(len(panels) / COLUMNS) * height
    size = f'width="{MARGIN + COLUMNS * PANEL_WIDTH}" height="{top - LINE}"'
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">',
        f'<rect {size} fill="white"/>',
        *shapes,
        "</svg>\n",
    ])
