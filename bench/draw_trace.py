"""Draws the runs around the first urgent call of an upload's trace: draw_trace.py TRACE > SVG"""

import json
import sys
from pathlib import Path

WIDTH, LEFT, SPAN = 840, 120, 3000  # Pixels, pixels and microseconds.


def main() -> None:
    runs = [e for e in json.loads(Path(sys.argv[1]).read_text())["traceEvents"] if e["ph"] == "X"]
    start = next(run["ts"] for run in runs if run["name"] == "status") - SPAN / 2
    scale = (WIDTH - LEFT - 10) / SPAN

    def bar(begin: float, length: float, y: int, colour: str) -> None:
        x = LEFT + (begin - start) * scale
        width = max(1.5, length * scale - 1)
        print(f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="22" fill="{colour}"/>')

    size = f'width="{WIDTH}" height="104"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} fill="white"/><text x="8" y="28">upload steps</text>')
    print('<text x="8" y="60">status call</text>')
    for run in (run for run in runs if start <= run["ts"] <= start + SPAN - run["dur"]):
        if run["name"] == "status":
            wait = run["args"]["wait_us"]
            bar(run["ts"] - wait, wait, 44, "#f6d3b0")
            bar(run["ts"], run["dur"], 44, "#d95f02")
            print(f'<text x="{LEFT}" y="92">3 ms of one worker. The urgent call waited {wait:.0f} µs')
            print("(pale), and ran before the next step.</text>")
        else:
            bar(run["ts"], run["dur"], 12, "#0b6bcb")
    print("</svg>")


if __name__ == "__main__":
    main()
