"""Runs inside gdb. Drives debuggee.cpp from one stop() to the next, and checks what gdb shows."""

import os
import re
import traceback

import gdb

ACCOUNT = (
    " = {instance = {<bank::Owner> = {id = 7}, <bank::Ledger> = {entries = 3}, "
    "<bank::Audit> = {audits = 5}, *balance = 100}}"
)

# For each stop, what gdb must print for some expressions. A * stands for any text.
VALUES = {
    "futures": {
        "empty": "activo::Future<int> empty",
        "promise": "activo::Promise<int> pending",
        "pending": "activo::Future<int> pending",
        "number": "activo::Future<int> succeeded = {value = 42}",
        "reference": "*activo::Future<int> succeeded = {value = 42}",
        "text": "activo::Future<std::*> succeeded = {value = *}",
        "nothing": "activo::Future<void> succeeded",
        "taken": "activo::Future<std::*> succeeded, value taken",
        "cancelled": "activo::Future<int> cancelled",
        "logic": 'activo::Future<int> failed with std::invalid_argument "negative"',
        "own": r'activo::Future<int> failed with bank::Overdrawn "over the \"limit\""',
        "timeout": 'activo::Future<int> failed with activo::Timeout "too late"',
        "odd": "activo::Future<int> failed with int",
    },
    "proxies": {
        "empty": "activo::Proxy<bank::Account> empty",
        "derived": "bank::AccountProxy idle" + ACCOUNT,
        "named": 'activo::Proxy<bank::Account> "till" idle' + ACCOUNT,
        "first_base": 'activo::Proxy<bank::Owner> "till" idle' + ACCOUNT,
        "second_base": 'activo::Proxy<bank::Ledger> "till" idle' + ACCOUNT,
        "virtual_base": 'activo::Proxy<bank::Audit> "till" idle' + ACCOUNT,
        "weak": 'activo::WeakProxy<bank::Account> "till" idle' + ACCOUNT,
        "gone": "activo::WeakProxy<bank::Account> destroyed",
        "pool": "activo::Pool<bank::Owner> idle = {[0] = {id = 7}, [1] = {id = 7}}",
        "loop": "activo::Proxy<bank::Loop> idle = {instance = {self = *<bank::Loop> idle}}",
        "destroyed": "activo::Proxy<bank::Account> destroyed",
        "unbuildable": '*> constructor failed with std::runtime_error "no disk", idle',
        "flying": "activo::Proxy<bank::Account> calls in flight" + ACCOUNT,
        "held": "activo::Proxy<bank::Account> 2 waiting" + ACCOUNT,
        "unbuilt": "activo::Proxy<bank::Account> not built yet, 1 queued",
        "closing": "activo::Proxy<bank::Account> 1 queued, shutting down" + ACCOUNT,
        "queued": "activo::Proxy<bank::Account> 2 queued" + ACCOUNT,
    },
    "shut down": {"named": '*> "till" scheduler shut down' + ACCOUNT},
    "tasks": {
        "empty": "activo::Task<int, void> empty",
        "pending": "activo::Task<int, void> pending",
        "running": "activo::Task<int, void> running, progress 3 of 10",
        "suspended": "activo::Task<int, void> suspended, progress 3 of 10",
        "paused": "activo::Future<int> suspended",
        "cancelled": "activo::Task<int, void> cancelled, progress 3 of 10",
        "done": "activo::Task<int, void> succeeded = {value = 9}",
        "resumed": "activo::Task<int, void> succeeded = {value = 8}",
        "failed": 'activo::Task<int, void> failed with bank::Overdrawn "over *"',
    },
    "busy": {
        "busy": "*activo::Proxy<bank::Account> running, 1 queued" + ACCOUNT,
        "running": "activo::Future<void> running, cancel requested",
        "behind": "activo::Future<void> pending",
    },
}

# For each stop in a method: what the folded frame calls it, the most frames between the worker's
# loop and the method, and the longest name among those.
STACKS = {
    "call": ("call", 5, 320),
    "post": ("post", 4, 300),
    "ACTIVO_METHOD": ("call", 6, 450),
    "returns a future": ("call", 8, 600),
    "then": ("continuation", 7, 320),
    "step": ("task step", 7, 250),
    "coroutine": ("coroutine", 4, 100),
}

faults: list[str] = []


def expect(holds: object, fault: str) -> None:
    if not holds:
        faults.append(fault)


def run(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def check_values(place: str) -> None:
    gdb.newest_frame().older().select()
    for expression, wanted in VALUES[place].items():
        shown = run(f"output {expression}")
        pattern = re.escape(wanted).replace(r"\*", ".*")
        expect(re.fullmatch(pattern, shown), f"{place}: {expression} is {shown}, not {wanted}")
    if "empty" in VALUES[place]:
        pointer = gdb.parse_and_eval("&empty").type
        for garbage in ("&bank::wild", "&bank::astray"):
            shown = str(gdb.parse_and_eval(garbage).cast(pointer).dereference())
            expect(shown.endswith("> <unreadable>"), f"{place}: a handle at {garbage} is {shown}")


def check_stack(place: str) -> None:
    kind, most_frames, longest = STACKS[place]
    names = []
    frame = gdb.newest_frame().older().older()
    while not frame.name().endswith("::work"):
        if "thunk to" not in frame.name():  # Only clang's code has a frame for those.
            names.append(frame.name())
        frame = frame.older()
    listed = "\n  ".join(names)
    expect(len(names) <= most_frames, f"{place}: {len(names)} frames:\n  {listed}")
    expect(max(map(len, names)) <= longest, f"{place}: a name is too long:\n  {listed}")
    # The lambda of ACTIVO_METHOD is the only function whose name gdb cannot demangle.
    mangled = sum(name.startswith("_Z") for name in names)
    expect(mangled <= (place == "ACTIVO_METHOD"), f"{place}: names are mangled:\n  {listed}")

    folded = run("bt")
    lines = folded.splitlines()
    line = rf"#2 +\[activo: {kind} on bank::Account, \d+ frames\] \(\)"
    expect("bank::Account::" in lines[1] and re.fullmatch(line, lines[2]), f"{place}:\n{folded}")
    # The rest is how the system starts a thread.
    expect(len(lines) <= 6 and "activo" not in "".join(lines[3:]), f"{place}:\n{folded}")
    expect("::take_turn" in run("bt -no-filters"), f"{place}: -no-filters hides frames")


def main() -> None:
    run("set may-call-functions off")
    run("set width unlimited")
    run("set confirm off")
    run("break bank::stop")
    run("run")
    has_coroutines = "wait_for" in run("info functions bank::Account::wait_for").partition("\n")[2]
    missing = {*VALUES, *STACKS} - (set() if has_coroutines else {"coroutine"})
    core = os.path.abspath(f"{os.getpid()}.core")
    while gdb.selected_inferior().pid:
        place = gdb.newest_frame().read_var("place").string()
        missing.remove(place)
        (check_values if place in VALUES else check_stack)(place)
        if place == "futures":
            run(f"generate-core-file {core}")
        run("continue")
    expect(not missing, f"the program did not stop at {missing}")
    expect(gdb.convenience_variable("_exitcode") == 0, "the program failed")

    run(f"core-file {core}")
    os.remove(core)
    check_values("futures")


try:
    main()
except Exception:  # gdb would print it, and exit with 0.
    faults.append(traceback.format_exc())
print("\n".join(faults) or "All checks have passed.")
gdb.execute(f"quit {1 if faults else 0}")
