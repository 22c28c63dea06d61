"""Takes the measurements. Each is a list of samples named "work/contender[:figure]"."""

from __future__ import annotations

import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MIB = 1 << 20

# The workloads of objects that talk to each other, and their titles.
TALKING = {
    "ring": "Ring, a hop",
    "big": "Big, a message",
    "bank": "Bank, a message",
    "philosophers": "Philosophers, a meal",
    "fibonacci": "Fibonacci, an object",
    "skynet": "Skynet, an object",
    "pairs": "Pairs, a hop",
    "busy_pairs": "Pairs with 1 µs of work, a hop",
    "requests": "Requests, one with its reply",
    "counting": "Counting, a message",
    "chameneos": "Chameneos, a meeting",
}
# These are run on activo alone, for its gain from more workers.
GAIN_ONLY = {
    "busy_pool": "Pool with 1 µs of work, a job",
    "busy_master": "Master with 10 µs of work, a job",
    "dealer": "Dealer, a call",
}
# The features that are timed one by one: each one's title, and Asio's nearest equivalent.
FEATURES = {
    "feature_post": ("Plain post", "a strand"),
    "feature_priorities": ("Priorities", ""),
    "feature_guard": ("A guard", ""),
    "feature_timeout": ("A timeout", "a strand, and a timer that is cancelled"),
    "feature_capacity": ("A capacity", ""),
    "feature_room": ("post_when_room", ""),
    "feature_comparing": ("A comparing strategy", ""),
    "feature_fair": ("FairShare", ""),
    "feature_own": ("An object's own strategy", ""),
    "feature_step": ("A task's step", "a handler that sends itself again"),
    "feature_then": ("Request, by then", "two messages"),
    "feature_await": ("Request, by co_await", "co_spawn on the other strand"),
    "feature_pool": ("Request, through a pool", "two messages, the first with no strand"),
    "feature_within": ("Request, with within", "two messages, and a timer that is cancelled"),
}
WAITING = ["one_caller", "many_callers", "snapshot", "bank_server"]
# The benchmarks whose instructions are counted too.
COUNTED = [
    *(f"{work}/activo" for work in FEATURES),
    *(f"{work}/{way}" for work in ("one_caller", "many_callers") for way in ("limit", "none")),
]
SLOW = ["skynet"]
DATABASES = ["sqlite", "postgres", "processor"]

JS_CLIENT: list[str | Path] = ["node", ROOT / "tests/tus/client.js"]
CURL_UPLOAD = """
url=$(curl -fsS -X POST -H "Tus-Resumable: 1.0.0" -H "Upload-Length: $3" -D - "$2" |
      sed -n 's/^location: \\(.*\\)\\r/\\1/ip') &&
curl -fsS -X PATCH -T "$1" -H "Tus-Resumable: 1.0.0" -H "Upload-Offset: 0" -H "Expect:" \\
     -H "Content-Type: application/offset+octet-stream" "$url" && echo "$url"
"""


def named(works: Iterable[str]) -> str:
    """A filter for these workloads, with any number of workers or any size of batch."""
    return f"^({'|'.join(works)})[0-9]*/"


def warm_memory(sample: Path) -> None:
    """A virtual machine hands idle memory back, and whoever touches it next pays for that."""
    os.remove(shutil.copy(sample, sample.with_name("warm")))


@contextmanager
def listening(script: str, *arguments: str | Path) -> Iterator[str]:
    """Runs one of the tests' Node programs, and gives its address."""
    with subprocess.Popen(["node", ROOT / "tests/tus" / script, *arguments], stdout=subprocess.PIPE, text=True) as node:
        try:
            assert node.stdout
            yield node.stdout.readline().strip()
        finally:
            node.kill()


class Session:
    def __init__(self, programs: Path, brief: bool, works: set[str] | None) -> None:
        """Measures only `works`, unless that is None."""
        self.programs = programs
        self.brief = brief
        self.works = works
        self.samples: dict[str, list[float]] = defaultdict(list)

    def rounds(self, count: int) -> range:
        return range(1 if self.brief else count)

    def wants(self, *works: str) -> bool:
        """A workload's name without its number stands for every number."""
        return self.works is None or any(self.works & {work, work.rstrip("0123456789")} for work in works)

    def library(self, pattern: str, repetitions: int, one_core: bool = False, program: str = "benchmarks") -> None:
        """Runs a Google Benchmark program, with the repetitions shuffled together."""
        prefix = "one_core_" if one_core else ""
        if self.works is not None:
            listing = [str(self.programs / program), f"--benchmark_filter={pattern}", "--benchmark_list_tests"]
            names = subprocess.check_output(listing, text=True).split()
            names = [name for name in names if self.wants(prefix + name.split("/")[0])]
            if not names:
                return
            pattern = f"^({'|'.join(names)})$"
        pin = ["taskset", "-c", str(min(os.sched_getaffinity(0)))] if one_core else []
        output = subprocess.check_output([
            *pin,
            str(self.programs / program),
            f"--benchmark_filter={pattern}",
            f"--benchmark_repetitions={len(self.rounds(repetitions))}",
            "--benchmark_enable_random_interleaving=true",
            "--benchmark_format=json",
            *(["--brief"] if self.brief else []),
        ])
        for run in json.loads(output)["benchmarks"]:
            if run["run_type"] != "iteration":
                continue
            name = prefix + "/".join(run["run_name"].split("/")[:2])
            self.samples[name].append(run["value"])
            for figure in {"p99", "cpu", "step", "first", "early", "memory", "find", "peek", "remove", "asked", "threads"} & run.keys():
                self.samples[f"{name}:{figure}"].append(run[figure])

    def process(self, name: str, command: Sequence[str | Path]) -> str:
        """Records a command's wall time, CPU time and peak memory, and returns its output."""
        start = time.perf_counter()
        # GNU time, since a child of this process would inherit its peak memory.
        done = subprocess.run(["time", "-f", "%U %S %M", *command], capture_output=True, text=True)
        self.samples[name].append((time.perf_counter() - start) * 1e9)
        if done.returncode != 0:
            sys.exit(f"{name} failed:\n{done.stderr}")
        user, system, kibibytes = map(float, done.stderr.splitlines()[-1].split())
        self.samples[f"{name}:cpu"].append((user + system) * 1e9)
        self.samples[f"{name}:memory"].append(kibibytes * 1024)
        return done.stdout

    def count_instructions(self, name: str) -> None:
        """The difference between a full run and a brief one leaves out the program's start and end."""

        def totals(*options: str) -> tuple[float, float]:
            callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={os.devnull}"]
            program = [str(self.programs / "feature_benchmarks"), f"--benchmark_filter=^{name}/", "--benchmark_format=json"]
            done = subprocess.run([*callgrind, *program, *options], capture_output=True, text=True, check=True)
            instructions = float(re.findall(r"Collected : (\d+)", done.stderr)[0])
            return instructions, json.loads(done.stdout)["benchmarks"][0]["operations"]

        few = totals("--brief")
        instructions, operations = few if self.brief else (full - part for full, part in zip(totals(), few))
        self.samples[f"{name}:instructions"].append(instructions / operations)

    def skynet_memory(self) -> None:
        """Each runs in a process of its own, since a peak is never reset."""
        for name in ("skynet1/activo", "skynet1/caf", "skynet2/activo", "skynet2/caf"):
            options = [f"--benchmark_filter=^{name}/", *(["--brief"] if self.brief else [])]
            self.process(f"alone_{name}", [self.programs / "benchmarks", *options])

    def compile_times(self, scratch: Path) -> None:
        readme = scratch / "readme.cpp"
        readme.write_text(re.findall(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[0])
        only_call = ROOT / "bench/compile/only_call.cpp"
        # A brief run shows only that the programs build.
        flags = ["-std=c++17", "-O0" if self.brief else "-O2", "-pthread", f"-I{ROOT / 'include'}"]
        separately = [*flags, "-DACTIVO_SEPARATE_COMPILATION"]
        library = scratch / "library.o"
        parts: dict[str, list[str | Path]] = {
            "call": [*flags, only_call, "-o", scratch / "call.o"],
            "separate_call": [*separately, only_call, "-o", scratch / "call.o"],
            "library": [*separately, ROOT / "cmake/compiled/core.cpp", "-o", library],
        }
        programs: dict[str, list[str | Path]] = {
            "activo": [*flags, readme],
            "separate": [*separately, readme, library],
            "asio": [*flags, ROOT / "bench/compile/asio_account.cpp"],
        }
        for _ in self.rounds(3):
            for name, arguments in parts.items():
                self.process(f"compile/{name}", ["c++", "-c", *arguments])
            for name, arguments in programs.items():
                self.process(f"compile/{name}", ["c++", *arguments, "-o", scratch / name])
                assert subprocess.check_output([scratch / name]) == b"80\n"

    def make_sample(self, scratch: Path) -> Path:
        sample = scratch / "sample"
        with sample.open("wb") as file:
            file.writelines([os.urandom(MIB)] * (8 if self.brief else 1024))
        os.sync()
        return sample

    def upload(self, sample: Path) -> list[str | Path]:
        state = sample.parent / "state"
        return [self.programs / "activo-upload", "--quiet", "--state-dir", state, sample]

    def folder_uploads(self, sample: Path) -> None:
        folder = sample.parent / "folder"
        copy = 'cp --reflink=never "$1" "$2" && sync "$2"/* "$2"'
        commands: dict[str, list[str | Path]] = {
            "activo": [*self.upload(sample), folder],
            "cp": ["sh", "-c", copy, "sh", sample, folder],
        }
        for _ in self.rounds(3):
            for name, command in commands.items():
                warm_memory(sample)
                folder.mkdir()
                self.process(f"folder/{name}", command)
                subprocess.check_call(["cmp", sample, folder / sample.name])
                shutil.rmtree(folder)
                os.sync()

    def tree_uploads(self, work: str, files: int, rounds: int) -> None:
        """Nothing is deleted between the runs, since that slows the next files on some disks."""
        with tempfile.TemporaryDirectory(prefix="activo-bench-") as scratch:
            tree = Path(scratch) / "tree"
            dice = random.Random(1)
            for index in range(files // 100 if self.brief else files):
                folder = tree / str(index // 1000) / str(index // 100)
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{index}.txt").write_bytes(dice.randbytes(dice.randrange(8192)))
            commands: dict[str, list[str | Path]] = {
                "activo": [*self.upload(tree), "-r"],
                "cp": ["sh", "-c", 'cp -r --reflink=never "$1" "$2" && sync', "sh", tree],
            }
            for _ in self.rounds(rounds):
                for name, command in commands.items():
                    copy = Path(tempfile.mkdtemp(dir=scratch))
                    os.sync()
                    self.process(f"{work}/{name}", [*command, copy])
                    subprocess.check_call(["diff", "-r", tree, copy / tree.name])

    def take_turns_at(self, store: Path, files: Sequence[Path], commands: dict[str, list[str | Path]]) -> None:
        """Each command sends the files to the server that has this store, and prints their addresses."""
        for _ in self.rounds(3):
            for name, command in commands.items():
                for file, address in zip(files, self.process(name, command).split(), strict=True):
                    stored = store / address.rsplit("/", 1)[1]
                    subprocess.check_call(["cmp", file, stored])
                    stored.unlink()

    def server_uploads(self, sample: Path) -> None:
        store = sample.parent / "store"
        size = sample.stat().st_size
        with listening("server.js", store) as url:
            self.take_turns_at(store, [sample], {
                "tus/activo": [*self.upload(sample), url],
                "tus/js": [*JS_CLIENT, url, str(8 * MIB), sample],
                "one_chunk/activo": [*self.upload(sample), url, "--chunk-size", str(size)],
                "one_chunk/curl": ["sh", "-c", CURL_UPLOAD, "sh", sample, url, str(size)],
            })

    def uploads_over_a_link(self, scratch: Path) -> None:
        dice = random.Random(1)
        files = [scratch / f"{index}.txt" for index in range(2 if self.brief else 200)]
        for file in files:
            file.write_bytes(dice.randbytes(dice.randrange(8192)))
        os.sync()
        with listening("server.js", scratch / "store") as server, listening("link.js", server, "50") as url:
            self.take_turns_at(scratch / "store", files, {
                "link/activo": [*self.upload(files[0]), *files[1:], url],
                "link/js": [*JS_CLIENT, url, str(8 * MIB), *files],
            })


def announce(what: str) -> None:
    print(f"Measuring {what}...", file=sys.stderr)


def measure_talking(session: Session) -> None:
    announce("objects that talk to each other")
    session.library(named([work for work in (*TALKING, *GAIN_ONLY) if work not in SLOW]), 5)
    session.library(named(SLOW), 3)
    if session.wants("alone_skynet1"):
        announce("Skynet's memory")
        session.skynet_memory()


def measure_features(session: Session) -> None:
    announce("the features")
    session.library(named([*FEATURES, *WAITING]), 5, program="feature_benchmarks")
    announce("their instructions")
    for name in COUNTED:
        if session.wants(name.split("/")[0]):
            session.count_instructions(name)


def measure_core(session: Session) -> None:
    announce("the library and its peers")
    session.library("-" + named([*TALKING, *GAIN_ONLY, *DATABASES, "urgent_upload", "long_[a-z_]+"]), 5)
    announce("on one core")
    session.library("^(post|post4|call|round_trip)/(activo|textbook)/", 3, one_core=True)
    if session.wants("compile"):
        announce("compile times")
        with tempfile.TemporaryDirectory(prefix="activo-bench-") as scratch:
            session.compile_times(Path(scratch))


def measure_queues(session: Session) -> None:
    announce("databases")
    session.library(named(DATABASES), 9)
    announce("long queues")
    session.library("^long_", 1)


def measure_uploads(session: Session) -> None:
    os.environ["no_proxy"] = "*"
    announce("uploads")
    session.library("^(urgent_upload/|round_trip/textbook/)", 5)
    session.tree_uploads("tree", 10_000, 7)
    session.tree_uploads("big_tree", 100_000, 3)
    with tempfile.TemporaryDirectory(prefix="activo-bench-") as scratch:
        session.uploads_over_a_link(Path(scratch))
    with tempfile.TemporaryDirectory(prefix="activo-bench-") as scratch:
        sample = session.make_sample(Path(scratch))
        session.folder_uploads(sample)
        session.server_uploads(sample)
