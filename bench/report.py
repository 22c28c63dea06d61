"""Runs every benchmark, prints the tables of medians and ratios, and draws the chart."""

from __future__ import annotations

import argparse
import re
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import chart
from measure import MIB, ROOT, measure_all

Medians = dict[str, float]

NAMES = {
    "activo": "activo",
    "asio": "Asio",
    "tbb": "oneTBB",
    "caf": "CAF",
    "moodycamel": "moodycamel",
    "textbook": "mutex + deque",
}


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size * 0.9995:
            return f"{nanoseconds / size:.3g} {unit}"
    return f"{nanoseconds:.0f} ns"


def size(count: float) -> str:
    return f"{count / MIB:.1f} MiB" if count >= MIB else f"{count:.0f} B"


class Comparison(NamedTuple):
    """`ours` against the best of `theirs`. `target` is the least for theirs / ours."""

    title: str
    ours: str
    against: str
    theirs: Sequence[str]
    target: float | None
    unit: Callable[[float], str] = duration


def peers(work: str, *names: str) -> list[str]:
    return [f"{work}/{name}" for name in names or list(NAMES)[1:]]


def against_textbook(title: str, work: str, ours: str) -> Comparison:
    return Comparison(title, f"{work}/{ours}", NAMES["textbook"], peers(work, "textbook"), 1)


FRAMEWORKS = ("asio", "tbb", "caf")
BASICS = {"post": "post", "post4": "post, 4 senders", "call": "call", "round_trip": "round trip"}

SIDE_BY_SIDE = {
    "post, one sender": "post/{}",
    "post, four senders": "post4/{}",
    "call with a future, pipelined": "call/{}",
    "round trip, median": "round_trip/{}",
    "round trip, p99": "round_trip/{}:p99",
    "round trip, CPU time": "round_trip/{}:cpu",
    "ping-pong hop, two workers": "ping_pong/{}",
}
CHARTED = [0, 2, 3, 6]

COMPARISONS = {
    "targets": [
        Comparison("post, one sender", "post/activo", "best of Asio, oneTBB, CAF", peers("post", *FRAMEWORKS), 4),
        Comparison("post, one sender", "post/activo", "moodycamel", ["post/moodycamel"], 1),
        Comparison("post, four senders", "post4/activo", "best of Asio, oneTBB, CAF", peers("post4", *FRAMEWORKS), 2),
        Comparison("post, four senders", "post4/activo", "moodycamel", ["post4/moodycamel"], None),
        Comparison("call, pipelined", "call/activo", "best peer", peers("call"), 5),
        Comparison("round trip, median", "round_trip/activo", "best peer", peers("round_trip"), 5),
        Comparison("ping-pong hop", "ping_pong/activo", "best peer", peers("ping_pong", *FRAMEWORKS), 2),
        Comparison("1M over 8 priorities", "priority/activo", "locked priority_queue", ["priority/textbook"], 4),
        Comparison("the same, custom strategy", "priority/custom", "built-in strategy", ["priority/activo"], 1 / 1.5),
        Comparison("step of a task", "step/activo", "our ping-pong hop", ["ping_pong/activo"], 1),
        Comparison("idle object, with proxy", "idle_object/activo", "Asio strand", ["idle_object/asio"], 1, size),
        Comparison("urgent call behind 1M, p99", "urgent/activo", "step + wake-up", ["urgent/bound"], 1),
        Comparison("urgent call behind an upload, p99", "urgent_upload/activo", "step + wake-up", ["urgent_upload/bound"], 1),
        Comparison("compiling the README's program", "compile/activo", "Asio", ["compile/asio"], 1),
    ],
    "queues": [
        Comparison("pool of two", "pool/activo", "Asio thread_pool", ["pool/asio"], 3),
        Comparison("pool of two", "pool/activo", "oneTBB bounded queue", ["pool/tbb"], 1),
        Comparison("SQLite, singly", "sqlite1/activo", "hand-written SQL", ["sqlite1/bare"], 1 / 1.25),
        Comparison("SQLite, 100 at a time", "sqlite100/activo", "hand-written SQL", ["sqlite100/bare"], 1 / 1.25),
        Comparison("SQLite, processor of 16", "processor/activo", "one at a time", ["processor/singly"], 3),
        Comparison("PostgreSQL, singly", "postgres1/activo", "hand-written SQL", ["postgres1/bare"], 1 / 1.25),
        Comparison("PostgreSQL, 100 at a time", "postgres100/activo", "hand-written SQL", ["postgres100/bare"], 1 / 1.25),
        Comparison("PostgreSQL, last quarter of 1M", "long_sustained/postgres", "first quarter", ["long_sustained/postgres:first"], None),
        Comparison("memory, claim behind 1M", "long_memory/1000000", "behind 10,000", ["long_memory/10000"], None),
        Comparison("SQLite, claim behind 1M", "long_sqlite/1000000", "behind 10,000", ["long_sqlite/10000"], None),
    ],
    "uploads": [
        Comparison("to a folder", "folder/activo", "cp and sync", ["folder/cp"], 1 / 1.25),
        Comparison("tus, 8 MiB chunks: time", "tus/activo", "tus-js-client", ["tus/js"], 1),
        Comparison("tus, 8 MiB chunks: CPU", "tus/activo:cpu", "tus-js-client", ["tus/js:cpu"], 3),
        Comparison("tus, 8 MiB chunks: memory", "tus/activo:memory", "tus-js-client", ["tus/js:memory"], 3, size),
        Comparison("tus, one chunk: time", "one_chunk/activo", "one curl PATCH", ["one_chunk/curl"], 1 / 1.25),
    ],
    "scale": [
        Comparison("10M queued", "queued/10000000", "100,000 queued", ["queued/100000"], None),
        Comparison("1M objects", "objects/1000000", "1,000 objects", ["objects/1000"], None),
        Comparison("200,000 behind a guard", "guarded/200000", "20,000", ["guarded/20000"], None),
    ],
    "crowded": [
        *(against_textbook(f"one core: {t}", f"one_core_{w}", "activo") for w, t in BASICS.items()),
        *(against_textbook(f"8 workers: {t}", w, "activo8") for w, t in BASICS.items()),
        against_textbook("8 workers: post to 8 objects", "post_to_eight", "activo8"),
    ],
}


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def side_by_side(medians: Medians) -> str:
    rows = [["Time for one", *NAMES.values()]]
    for title, pattern in SIDE_BY_SIDE.items():
        keys = map(pattern.format, NAMES)
        rows.append([title, *(duration(medians[key]) if key in medians else "" for key in keys)])
    allocations = medians["allocations/activo"]
    return table(rows) + f"\nHeap allocations in a million steady posts and calls: {allocations:.0f}.\n"


def compare(comparisons: Sequence[Comparison], medians: Medians) -> str:
    rows = [["Work", "activo", "Against", "Theirs", "Theirs / ours", "Target"]]
    for row in comparisons:
        ours, theirs = medians[row.ours], min(medians[key] for key in row.theirs)
        ratio = theirs / ours if ours else float("inf")
        verdict = "" if row.target is None else f"{row.target:.2g}, {'met' if ratio >= row.target else 'missed'}"
        rows.append([row.title, row.unit(ours), row.against, row.unit(theirs), f"{ratio:.2f}", verdict])
    return table(rows)


def panels(medians: Medians) -> dict[str, list[chart.Bar]]:
    def bars(pattern: str) -> list[chart.Bar]:
        values = {label: medians.get(pattern.format(key)) for key, label in NAMES.items()}
        return [chart.Bar(label, value, duration(value)) for label, value in values.items() if value]

    rows = list(SIDE_BY_SIDE.items())
    return {rows[index][0]: bars(rows[index][1]) for index in CHARTED}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__)
    parser.add_argument("--brief", action="store_true", help="run each once, on little work")
    parser.add_argument("--publish", action="store_true", help="put the results into docs/")
    arguments = parser.parse_args()

    samples = measure_all(ROOT / "build/bin", arguments.brief)
    medians = {name: statistics.median(values) for name, values in samples.items()}
    wake_up = medians["round_trip/textbook"] / 2
    medians["urgent/bound"] = 1000 + wake_up
    medians["urgent_upload/bound"] = medians["urgent_upload/activo:step"] + wake_up

    tables = {"peers": side_by_side(medians)}
    tables.update((name, compare(rows, medians)) for name, rows in COMPARISONS.items())
    picture = ROOT / ("docs" if arguments.publish else "build") / "benchmarks.svg"
    picture.write_text(chart.draw(panels(medians)))
    print(*tables.values(), f"The chart is in {picture}", sep="\n")

    if arguments.publish:
        page: Path = ROOT / "docs/performance.md"
        marked = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.S)
        page.write_text(marked.sub(lambda m: m[1] + tables[m[2]] + m[3], page.read_text()))


if __name__ == "__main__":
    main()
