"""Draws the runs around the median urgent call of an upload's trace: draw_trace.py TRACE > SVG"""

import json
import sys
from pathlib import Path

WIDTH, LEFT = 840, 120  # Pixels.
AROUND = 5  # Runs on each side.


def main() -> None:
    runs = [e for e in json.loads(Path(sys.argv[1]).read_text())["traceEvents"] if e["ph"] == "X"]
    urgent = [i for i in range(AROUND, len(runs) - AROUND) if runs[i]["name"] == "status"]
    chosen = sorted(urgent, key=lambda i: float(runs[i]["args"]["wait_us"]))[len(urgent) // 2]
    runs = runs[chosen - AROUND : chosen + AROUND + 1]
    start = runs[0]["ts"]
    span = runs[-1]["ts"] + runs[-1]["dur"] - start
    scale = (WIDTH - LEFT - 10) / span

    def bar(begin: float, length: float, y: int, colour: str) -> None:
        x = LEFT + (begin - start) * scale
        width = max(1.5, length * scale - 1)
        print(f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="22" fill="{colour}"/>')

    size = f'width="{WIDTH}" height="104"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">')
    print(f'<rect {size} fill="white"/><text x="8" y="28">upload steps</text>')
    print('<text x="8" y="60">status call</text>')
    for run in runs:
        if run["name"] == "status":
            wait = run["args"]["wait_us"]
            bar(run["ts"] - wait, wait, 44, "#f6d3b0")
            bar(run["ts"], run["dur"], 44, "#d95f02")
            caption = f"{span / 1000:.1f} ms of one worker. The urgent call waited {wait:.0f} µs (pale)"
            print(f'<text x="{LEFT}" y="92">{caption}, and ran before the next step.</text>')
        else:
            bar(run["ts"], run["dur"], 12, "#0b6bcb")
    print("</svg>")


if __name__ == "__main__":
    main()
