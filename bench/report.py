"""Runs the benchmarks, prints the tables of medians and ratios, and draws the chart."""

from __future__ import annotations

import argparse
import re
import statistics
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import chart
import measure
from measure import FEATURES, GAIN_ONLY, MIB, ROOT, TALKING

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
    if count >= MIB:
        return f"{count / MIB:.1f} MiB"
    return f"{count / 1024:.0f} KiB" if count >= 1024 else f"{count:.0f} B"


def number(count: float) -> str:
    return f"{count:,.0f}"


class Comparison(NamedTuple):
    """`ours` against the best of `theirs`."""

    title: str
    ours: str
    against: str
    theirs: Sequence[str]
    unit: Callable[[float], str] = duration


def peers(work: str, *names: str) -> list[str]:
    return [f"{work}/{name}" for name in names]


def against_textbook(title: str, work: str, ours: str) -> Comparison:
    return Comparison(title, f"{work}/{ours}", NAMES["textbook"], peers(work, "textbook"))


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
STORES = (("sqlite", "SQLite"), ("postgres", "PostgreSQL"))
CHARTED = [0, 2, 3, 6]
CHANGES = ("set_priority", "replace", "drop_oldest")

COMPARISONS = {
    "ratios": [
        Comparison("1M over 8 priorities", "priority/activo", "locked priority_queue", ["priority/textbook"]),
        Comparison("the same, custom strategy", "priority/custom", "built-in strategy", ["priority/activo"]),
        Comparison("idle object, with proxy", "idle_object/activo", "Asio strand", ["idle_object/asio"], size),
        Comparison("urgent call behind 1M, p99", "urgent/activo", "step + wake-up", ["urgent/bound"]),
        Comparison("compiling the README's program", "compile/activo", "Asio", ["compile/asio"]),
        Comparison("compiling a file that only calls", "compile/call", "Asio's program", ["compile/asio"]),
        Comparison("separately: the README's program", "compile/separate", "Asio", ["compile/asio"]),
        Comparison("separately: a file that only calls", "compile/separate_call", "Asio's program", ["compile/asio"]),
        Comparison("separately: src.hpp, once", "compile/library", "Asio's program", ["compile/asio"]),
    ],
    "skynet": [
        Comparison("one worker", "alone_skynet1/activo:memory", "CAF", ["alone_skynet1/caf:memory"], size),
        Comparison("two workers", "alone_skynet2/activo:memory", "CAF", ["alone_skynet2/caf:memory"], size),
    ],
    "waiting": [
        *(
            Comparison(f"max_in_flight(1), {title}{what}", f"{work}/limit{figure}", "no limit", [f"{work}/none{figure}"], unit)
            for work, title in (("one_caller", "one caller"), ("many_callers", "100 callers"))
            for what, figure, unit in (("", "", duration), (": instructions", ":instructions", number))
        ),
        Comparison("objects() beside 1M idle objects", "snapshot/1000000", "beside 1,000", ["snapshot/1000"]),
        Comparison("bank server, a transfer", "bank_server/activo", "Asio's strands", peers("bank_server", "asio1", "asio2")),
    ],
    "pools": [
        Comparison("pool of two", "pool/activo", "Asio thread_pool", ["pool/asio"]),
        Comparison("pool of two", "pool/activo", "oneTBB bounded queue", ["pool/tbb"]),
    ],
    "queues": [
        Comparison("SQLite, singly", "sqlite1/activo", "hand-written SQL", ["sqlite1/bare"]),
        Comparison("SQLite, 100 at a time", "sqlite100/activo", "hand-written SQL", ["sqlite100/bare"]),
        Comparison("SQLite, processor of 16", "processor/activo", "one at a time", ["processor/singly"]),
        Comparison("PostgreSQL, singly", "postgres1/activo", "hand-written SQL", ["postgres1/bare"]),
        Comparison("PostgreSQL, 100 at a time", "postgres100/activo", "hand-written SQL", ["postgres100/bare"]),
        Comparison("PostgreSQL, last quarter of 1M", "long_sustained/postgres", "first quarter", ["long_sustained/postgres:first"]),
    ],
    "processors": [
        Comparison(f"{title}, CPU for a job among 10,000", f"long_many/{store}", "among 100", [f"long_few/{store}"])
        for store, title in (("memory", "memory"), *STORES)
    ] + [
        Comparison(f"{title}, a delivery under a rate limit", f"long_rate/{store}", "the limit", [f"long_rate/{store}:asked"])
        for store, title in STORES
    ],
    "backlog": [
        Comparison(f"{title}, {work} behind 1M", f"long_{store}/1000000{figure}", "behind 10,000", [f"long_{store}/10000{figure}"])
        for store, title in (("memory", "memory"), *STORES)
        for work, figure in (("claim", ""), ("find", ":find"), ("peek", ":peek"), ("remove", ":remove"))
    ] + [
        Comparison(f"{title}, claim as 1M expire", f"long_due_{store}/1000000", "as 100,000 do", [f"long_due_{store}/100000"])
        for store, title in STORES
    ],
    "uploads": [
        Comparison("to a folder", "folder/activo", "cp and sync", ["folder/cp"]),
        Comparison("10,000 small files", "tree/activo", "cp -r and sync", ["tree/cp"]),
        Comparison("100,000 small files", "big_tree/activo", "cp -r and sync", ["big_tree/cp"]),
        Comparison("100,000 small files: memory", "big_tree/activo:memory", "our 10,000", ["tree/activo:memory"], size),
        Comparison("tus, 8 MiB chunks: time", "tus/activo", "tus-js-client", ["tus/js"]),
        Comparison("tus, 8 MiB chunks: CPU", "tus/activo:cpu", "tus-js-client", ["tus/js:cpu"]),
        Comparison("tus, 8 MiB chunks: memory", "tus/activo:memory", "tus-js-client", ["tus/js:memory"], size),
        Comparison("tus, one chunk: time", "one_chunk/activo", "one curl PATCH", ["one_chunk/curl"]),
        Comparison("tus, 200 small files at 50 ms", "link/activo", "tus-js-client", ["link/js"]),
        Comparison("urgent call behind an upload, p99", "urgent_upload/activo", "step + wake-up", ["urgent_upload/bound"]),
    ],
    "scale": [
        Comparison("10M queued", "queued/10000000", "100,000 queued", ["queued/100000"]),
        Comparison("1M objects", "objects/1000000", "1,000 objects", ["objects/1000"]),
        Comparison("200,000 behind a guard", "guarded/200000", "20,000", ["guarded/20000"]),
    ],
    "load": [
        Comparison("FairShare, tags in turn", "tags/fair", "default strategy", ["tags/default"]),
        Comparison("FairShare, tags at random", "random_tags/fair", "default strategy", ["random_tags/default"]),
        *(Comparison(f"{w} behind 1M", f"{w}/1000000", "behind 10,000", [f"{w}/10000"]) for w in CHANGES),
        *(
            Comparison(f"{w}: memory after 2M", f"{w}/10000:memory", "after 200,000", [f"{w}/10000:early"], size)
            for w in CHANGES[1:]
        ),
        Comparison("periodic: memory after 20 periods", "periodic/ticks:memory", "after 2", ["periodic/ticks:early"], size),
    ],
    "crowded": [
        *(against_textbook(f"one core: {t}", f"one_core_{w}", "activo") for w, t in BASICS.items()),
        *(against_textbook(f"8 workers: {t}", w, "activo8") for w, t in BASICS.items()),
        against_textbook("8 workers: post to 8 objects", "post_to_eight", "activo8"),
    ],
}


def works_by_table() -> dict[str, set[str]]:
    """The workloads that each table is made from."""
    works = {
        "peers": {"allocations", *(pattern.split("/")[0] for pattern in SIDE_BY_SIDE.values())},
        "talking": set(TALKING),
        "workers": set(GAIN_ONLY),
        "features": set(FEATURES),
    }
    for name, rows in COMPARISONS.items():
        works[name] = {key.split("/")[0] for row in rows for key in (row.ours, *row.theirs)}
    works["backlog"].add("long_migration")
    works["processors"].add("long_idle")
    works["ratios"].add("round_trip")
    works["uploads"].add("round_trip")
    return works


def medians_of(samples: dict[str, list[float]]) -> Medians:
    """Adds the bounds for the urgent calls, where their parts were measured."""
    medians = {name: statistics.median(values) for name, values in samples.items()}
    if "round_trip/textbook" in medians:
        wake_up = medians["round_trip/textbook"] / 2
        medians["urgent/bound"] = 1000 + wake_up
        if "urgent_upload/activo" in medians:
            medians["urgent_upload/bound"] = medians["urgent_upload/activo:step"] + wake_up
    return medians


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
    rows = [["Work", "activo", "Against", "Theirs", "Theirs / ours"]]
    for row in comparisons:
        ours, theirs = medians[row.ours], min(medians[key] for key in row.theirs)
        ratio = theirs / ours if ours else float("inf")
        rows.append([row.title, row.unit(ours), row.against, row.unit(theirs), f"{ratio:.2f}"])
    return table(rows)


def worker_counts(medians: Medians, work: str) -> list[int]:
    return sorted(int(match[1]) for name in medians if (match := re.fullmatch(rf"{work}(\d+)/activo", name)))


def talking_times(medians: Medians, work: str, workers: int) -> Medians:
    """Asio's time is the better of its strand's defer and post."""
    times = {name: medians[f"{work}{workers}/{name}"] for name in ("activo", "asio", "caf")}
    times["asio"] = min(times["asio"], medians[f"{work}{workers}/asio_post"])
    return times


def talking(medians: Medians, workers: int) -> str:
    rows = [["1 worker" if workers == 1 else f"{workers} workers", "activo", "Asio", "CAF", "Best peer / activo", "Gain"]]
    ratios = []
    for work, title in TALKING.items():
        times = talking_times(medians, work, workers)
        ratios.append(min(times["asio"], times["caf"]) / times["activo"])
        gain = medians[f"{work}1/activo"] / times["activo"]
        rows.append([title, *map(duration, times.values()), f"{ratios[-1]:.2f}", f"{gain:.2f}"])
    rows.append(["Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}", ""])
    return table([row[: -1 if workers == 1 else None] for row in rows])


def gains(medians: Medians) -> str:
    """How many times as fast activo is with more workers as it is with one."""
    more = worker_counts(medians, "dealer")[1:]
    rows = [["activo", "1 worker", *(cell for n in more for cell in (f"{n} workers", "Gain"))]]
    for work, title in GAIN_ONLY.items():
        alone, *times = (medians[f"{work}{n}/activo"] for n in (1, *more))
        rows.append([title, duration(alone), *(cell for t in times for cell in (duration(t), f"{alone / t:.2f}"))])
    return table(rows)


def features(medians: Medians) -> str:
    """Asio's time is the better of its strand's defer and post."""
    rows = [["1 worker", "Instructions", "activo", "Asio's nearest", "Asio", "Asio / activo"]]
    for work, (title, equivalent) in FEATURES.items():
        ours = medians[f"{work}/activo"]
        theirs = min((medians[key] for key in peers(work, "asio", "asio_post") if key in medians), default=0)
        beside = [equivalent, duration(theirs), f"{theirs / ours:.2f}"] if theirs else ["", "", ""]
        rows.append([title, number(medians[f"{work}/activo:instructions"]), duration(ours), *beside])
    return table(rows)


def panels(medians: Medians) -> dict[str, list[chart.Bar]]:
    def bars(pattern: str) -> list[chart.Bar]:
        values = {label: medians.get(pattern.format(key)) for key, label in NAMES.items()}
        return [chart.Bar(label, value, duration(value)) for label, value in values.items() if value]

    rows = list(SIDE_BY_SIDE.items())
    return {rows[index][0]: bars(rows[index][1]) for index in CHARTED}


def talking_panels(medians: Medians) -> dict[str, list[chart.Bar]]:
    return {
        title: [chart.Bar(NAMES[name], time, duration(time)) for name, time in talking_times(medians, work, 2).items()]
        for work, title in TALKING.items()
    }


def main() -> None:
    works = works_by_table()
    parser = argparse.ArgumentParser(prog="./run bench", description=__doc__, allow_abbrev=False)
    scope = parser.add_mutually_exclusive_group()
    scope.add_argument("--all", action="store_true", help="also measure the databases and uploads")
    scope.add_argument("--talking", action="store_true", help="measure only objects that talk to each other")
    scope.add_argument("--queues", action="store_true", help="measure only the brokers")
    scope.add_argument("--uploads", action="store_true", help="measure only the uploader")
    scope.add_argument("--tables", nargs="+", choices=works, metavar="NAME", help="measure only these: %(choices)s")
    parser.add_argument("--brief", action="store_true", help="run each once, on little work; implies --all")
    parser.add_argument("--publish", action="store_true", help="put the tables that were measured into docs/")
    arguments = parser.parse_args()

    parts = {
        measure.measure_talking: {"talking", "workers", "skynet"},
        measure.measure_features: {"features", "waiting"},
        measure.measure_core: {"peers", "ratios", "pools", "scale", "load", "crowded"},
        measure.measure_queues: {"queues", "processors", "backlog"},
        measure.measure_uploads: {"uploads"},
    }
    chosen = set(works)
    if arguments.tables:
        chosen = set(arguments.tables)
    elif arguments.talking:
        chosen = parts[measure.measure_talking]
    elif arguments.queues:
        chosen = parts[measure.measure_queues]
    elif arguments.uploads:
        chosen = parts[measure.measure_uploads]
    elif not arguments.all and not arguments.brief:
        chosen -= parts[measure.measure_queues] | parts[measure.measure_uploads]

    only = {work for name in chosen for work in works[name]} if arguments.tables else None
    session = measure.Session(ROOT / "build/bin", arguments.brief, only)
    for take, names in parts.items():
        if names & chosen:
            take(session)
    medians = medians_of(session.samples)

    makers: dict[str, Callable[[Medians], str]] = {
        "peers": side_by_side,
        "talking": lambda found: "\n".join(talking(found, workers) for workers in worker_counts(found, "ring")),
        "workers": gains,
        "features": features,
        **{name: partial(compare, rows) for name, rows in COMPARISONS.items()},
    }
    tables = {name: make(medians) for name, make in makers.items() if name in chosen}
    if "load" in tables:
        tick, wake_ups = duration(medians["periodic/ticks"]), medians["periodic/wake_ups"]
        tables["load"] += f"\nA tick takes {tick}. Wake-ups between ticks: {wake_ups:.0f}.\n"
    if "processors" in tables:
        threads = max(medians[f"long_many/{store}:threads"] for store, _ in STORES)
        idle = [medians[f"long_idle/{store}"] for store, _ in STORES]
        tables["processors"] += (
            f"\nWith 10,000 jobs in flight the process has at most {threads:.0f} threads. 100 idle processors use "
            f"{idle[0]:.1f}% of a core\non SQLite, and {idle[1]:.1f}% on PostgreSQL.\n"
        )
    if "backlog" in tables:
        sqlite, postgres = (duration(medians[f"long_migration/{store}"]) for store in ("sqlite", "postgres"))
        tables["backlog"] += f"\nMigrating 1M messages from format 1 takes {sqlite} on SQLite, and {postgres} on PostgreSQL.\n"
    print(*tables.values(), sep="\n")

    if {"peers", "talking"} <= chosen:
        picture = ROOT / ("docs" if arguments.publish else "build") / "benchmarks.svg"
        picture.write_text(chart.draw({
            "Calls to one object, and ping-pong": panels(medians),
            "Objects that talk to each other, on two workers": talking_panels(medians),
        }))
        print(f"The chart is in {picture}")

    if arguments.publish:
        page: Path = ROOT / "docs/performance.md"
        marked = re.compile(r"(<!-- table: (\w+) -->\n)(.*?)(<!-- end -->)", re.S)
        page.write_text(marked.sub(lambda m: m[1] + tables.get(m[2], m[3]) + m[4], page.read_text()))


if __name__ == "__main__":
    main()
