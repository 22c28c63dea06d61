"""Shows activo's handles and stacks in gdb. Load it with `source PATH/activo.py`.

Nothing here calls into the program, so it all works on a core file too.
"""

from __future__ import annotations

import contextlib
import itertools
import re
import runpy
from typing import Iterable, Iterator, List, Optional, Tuple, Union

import gdb
import gdb.printing
from gdb.FrameDecorator import FrameDecorator

Children = List[Tuple[str, Union[gdb.Value, str]]]
Description = Tuple[str, Children]

NAMESPACE = r"activo::(?:v\d+_\d+_\d+::)?"

# As in State (future/state.hpp) and Object (seams/object.hpp). A compiler need not describe
# constants in its debug information.
STATUSES = ("pending", "running", "suspended", "succeeded", "failed", "cancelled")
STATUS_MASK = 7
CANCELLING = 1 << 4
TAKEN = 1 << 5
CLOSED = 1 << 31

MOST_LINKS = 10_000  # A list that is damaged, or is being changed, may have no end.
MOST_CHARACTERS = 1000

# What reading garbage, or a type without debug information, raises. gdb.error is a RuntimeError.
UNREADABLE = (RuntimeError, LookupError, OverflowError, TypeError, ValueError)


# Memory. The standard library's types are read without their members' names, which differ between
# libraries and are often missing from the debug information.


def word_size() -> int:
    return int(gdb.lookup_type("char").pointer().sizeof)


def at(address: int, of_type: gdb.Type) -> gdb.Value:
    return gdb.Value(address).cast(of_type.pointer()).dereference()


def word(address: int, index: int = 0) -> int:
    return int(at(address + index * word_size(), gdb.lookup_type("char").pointer()))


class Cell:
    """A typed place in memory.

    A gdb.Value would look up the dynamic type of each state and message, and print a warning for
    those that have a lambda in their name.
    """

    def __init__(self, address: int, of_type: gdb.Type) -> None:
        self.address = address
        self.type = of_type.strip_typedefs().unqualified()

    def __getitem__(self, name: str) -> Cell:
        for field in self.type.fields():
            if not hasattr(field, "bitpos"):
                continue  # It is static.
            member = Cell(self.address + field.bitpos // 8, field.type)
            if field.name == name:
                return member
            if field.is_base_class or not field.name:
                with contextlib.suppress(KeyError):
                    return member[name]
        raise KeyError(name)

    def __int__(self) -> int:
        return int(self.value())

    def __bool__(self) -> bool:
        return int(self) != 0

    def value(self) -> gdb.Value:
        return at(self.address, self.type)

    def target(self, index: int = 0) -> Cell:
        return Cell(int(self) + index * self.type.target().sizeof, self.type.target())

    def atomic(self) -> Cell:
        return Cell(self.address, self.type.template_argument(0))

    def pointer(self) -> Cell:
        """The plain pointer with which a Ref, a std::shared_ptr or a std::vector begins."""
        return Cell(self.address, self.type.template_argument(0).pointer())


def c_string(address: int) -> str:
    characters = (int(at(address + i, gdb.lookup_type("char"))) & 0xFF for i in itertools.count())
    text = itertools.islice(itertools.takewhile(bool, characters), MOST_CHARACTERS)
    return bytes(text).decode(errors="replace")


def std_string(text: Cell) -> str:
    if not re.match(r"std::__(\d|ndk\d)::", str(text.type)):
        return c_string(word(text.address))
    is_long = word(text.address) & 1  # libc++ keeps a short text in place.
    return c_string(word(text.address, 2) if is_long else text.address + 1)


def quoted(text: str) -> str:
    text = re.sub(r'["\\]', r"\\\g<0>", text)
    text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    charset = gdb.host_charset() if hasattr(gdb, "host_charset") else "ascii"
    return '"' + text.encode(charset, "backslashreplace").decode(charset) + '"'


def plain(name: object) -> str:
    return re.sub(NAMESPACE, "activo::", str(name))


def checked(cell: Cell) -> Cell:
    """Refuses what is no state or object, such as the target of an uninitialised handle."""
    symbol = gdb.execute(f"info symbol {word(cell.address)}", to_string=True)
    if not re.match(r"vtable for activo::|_ZTVN6activo", symbol):
        raise ValueError("not one of activo's objects")
    return cell


def as_overrider(cell: Cell, method: str) -> Cell:
    """Casts to the class whose override of a virtual method `cell` has.

    gdb's dynamic_type looks a class up by its name, which fails for many local classes.
    """
    table = word(cell.address)
    for slot in itertools.count():
        entry = int(at(table + slot * word_size(), gdb.lookup_type("long")))
        if abs(entry) < 4096:
            break  # The next vtable begins with a small offset.
        block = gdb.block_for_pc(word(table, slot))
        while block and block.superblock and not block.superblock.is_static:
            block = block.superblock  # Out of any function that is inlined here.
        function = block and block.function
        if function and re.search(rf"::{method}(\(|\[abi:|$)", function.name):
            return Cell(cell.address, function.type.fields()[0].type.target())
    raise LookupError(method)


# Exceptions, as the Itanium C++ ABI lays them out.


def kind_of_type_info(info: int) -> str:
    """The mangled name of the class that `info` points to, if that is a std::type_info."""
    try:
        name = c_string(word(word(word(info), -1), 1))
    except UNREADABLE:
        return ""
    return name if re.fullmatch(r"N10__cxxabiv1\w+_type_infoE", name) else ""


def stored_text(error: int, info: int) -> Optional[str]:
    """The text of the std::runtime_error or std::logic_error among an exception's bases."""
    if c_string(word(info, 1)) in ("St13runtime_error", "St11logic_error"):
        return c_string(word(error, 1))
    kind = kind_of_type_info(info)
    if "__si_class" in kind:
        return stored_text(error, word(info, 2))
    if "__vmi_class" in kind:
        size = word_size()
        bases = info + 2 * size + 8
        for index in range(int(at(bases - 4, gdb.lookup_type("int")))):
            flags = int(at(bases + (2 * index + 1) * size, gdb.lookup_type("long")))
            offset = flags >> 8
            if flags & 1:  # The offset of a virtual base is in the vtable.
                offset = int(at(word(error) + offset, gdb.lookup_type("long")))
            text = stored_text(error + offset, word(bases, 2 * index))
            if text is not None:
                return text
    return None


def describe_exception(error: int) -> str:
    # The runtime's header lies before the exception. Where it has the type differs by platform.
    header = (word(error, -index) for index in range(1, 32))
    for info in filter(kind_of_type_info, header):
        mangled = c_string(word(info, 1)).lstrip("*")
        name = gdb.execute(f"demangle -l c++ _ZTS{mangled}", to_string=True).strip()
        shown = plain(name.replace("typeinfo name for ", "", 1))
        text = stored_text(error, info)
        return shown if text is None else f"{shown} {quoted(text)}"
    raise LookupError("the exception's type")


def failure(prefix: str, error: int) -> str:
    try:
        return f"{prefix} with {describe_exception(error)}"
    except UNREADABLE:
        return prefix


# Futures and tasks


def describe_state(state: Cell, result: gdb.Type) -> Description:
    bits = int(state["word_"].atomic())
    status = STATUSES[bits & STATUS_MASK]
    if status == "failed":
        # In a SharedFailure, the std::exception_ptr follows the vtable pointer.
        return failure(status, word(int(state["failure_"]), 1)), []
    if status != "succeeded":
        is_asked = bits & CANCELLING and status != "cancelled"
        return status + (", cancel requested" if is_asked else ""), []
    if bits & TAKEN:
        try:  # A task's run is also marked as taken if it shares the value of an earlier run.
            original = checked(as_overrider(state, "original")["original_"].pointer().target())
        except UNREADABLE:
            return "succeeded, value taken", []
        return describe_state(original, result)
    if result.strip_typedefs().code == gdb.TYPE_CODE_VOID:
        return status, []
    return status, [("value", at(state["value_"].address, result))]


def describe_future(state: Cell, result: gdb.Type) -> Description:
    return describe_state(checked(state), result)


def describe_task(owner: Cell, result: gdb.Type) -> Description:
    task = checked(owner["task"].pointer().target())
    run = as_overrider(checked(task["current_"].pointer().target()), "original")
    text, children = describe_state(run, result)
    progress = task["meter_"]["progress_"]
    done, total = int(progress["done"]), int(progress["total"])
    if done or total:
        text += f", progress {done}" + (f" of {total}" if total else "")
    return text, children


# Objects


def chain(first: Cell) -> Iterator[Cell]:
    pointer = first
    for _ in range(MOST_LINKS):
        if not pointer:
            return
        node = pointer.target()
        yield node
        pointer = Cell(node["next"].address, first.type)


def as_whole(active: Cell) -> Cell:
    return as_overrider(checked(active), "class_name")


def is_pool(active: Cell) -> bool:
    return bool(re.match(NAMESPACE + "detail::PoolObject<", active.type.tag))


def instance_in(active: Cell) -> gdb.Value:
    """The whole instance, so that it does not matter which base class a proxy names."""
    return at(active["memory_"].address, active.type.template_argument(0))


def extras_of(active: Cell) -> Optional[Cell]:
    pointer = active["extras_"].atomic()
    return pointer.target() if pointer else None


def given_name(active: Cell) -> str:
    extras = extras_of(active)
    name = "" if extras is None else std_string(extras["name"])
    return name and quoted(name)


def count_mail(active: Cell, port: Cell) -> int:
    """Counts the object's messages that are still in an inbox, and so are not in its load."""
    home = int(active["address_"].atomic()) % CLOSED
    inbox = as_overrider(port, "name_of")["queues_"]["first_"].target(home)["inbox"]
    if inbox["is_closed_"]:
        return 0
    return sum(int(each["object"]) == active.address for each in chain(inbox["newest_"].atomic()))


def describe_work(active: Cell) -> List[str]:
    width = int(active["width_"])
    running = width - int(active["free_turns"])
    queued = int(active["load_"].atomic()) - running
    waiting = 0
    extras = extras_of(active)
    if extras is not None:
        waiting = int(extras["sleeping"]) + sum(int(f["held"]) for f in chain(extras["features"]))
    is_scheduler_closed = False
    with contextlib.suppress(*UNREADABLE):  # activo::compiled may have no debug information.
        port = active["count_"].pointer().target()["port"].target()
        is_scheduler_closed = bool(port["phase_"].atomic())
        queued += count_mail(active, port)
    parts = []
    if running:
        parts.append("running" if width == 1 else f"{running} running")
    if queued > 0:
        parts.append(f"{queued} queued")
    if waiting:
        parts.append(f"{waiting} waiting")
    if extras is not None and (extras["flights"]["front_"] or int(extras["errands"])):
        parts.append("calls in flight")
    if int(active["address_"].atomic()) & CLOSED:
        parts.append("shutting down")
    elif is_scheduler_closed:
        parts.append("scheduler shut down")
    return parts or ["idle"]


class Instances:
    """Shows instances one level deep, because objects often hold proxies to each other."""

    is_inside = False
    has_met_proxy = False

    @classmethod
    def show(cls, instances: Iterable[Tuple[str, gdb.Value]]) -> Children:
        if cls.is_inside:
            cls.has_met_proxy = True
            return []
        return [(label, cls.flatten(instance)) for label, instance in instances]

    @classmethod
    def flatten(cls, instance: gdb.Value) -> Union[gdb.Value, str]:
        # A printer is not told how deep it is. So an instance with proxies is given as text.
        cls.is_inside, cls.has_met_proxy = True, False
        try:
            text = str(instance.format_string(pretty_structs=False))
        finally:
            cls.is_inside = False
        return text if cls.has_met_proxy else instance


def members_of(pool: Cell) -> Iterator[Tuple[str, gdb.Value]]:
    limit = gdb.parameter("print elements") or MOST_LINKS
    for index in range(min(int(pool["width_"]), limit + 1)):
        member = pool["members_"].pointer().target(index).target()
        yield f"[{index}]", instance_in(as_whole(member))


def describe_proxy(target: Cell, _named: gdb.Type) -> Description:
    active = as_whole(target)
    name = given_name(active)
    prefix = name and name + " "
    if active["dead"]:
        return prefix + "destroyed", []
    parts = describe_work(active)
    extras = extras_of(active)
    children: Children = []
    if extras is not None and not extras["has_instance"]:
        error = word(extras["failure"].address)
        parts.insert(0, failure("constructor failed", error) if error else "not built yet")
    elif is_pool(active):
        children = Instances.show(members_of(active))
    else:
        children = Instances.show([("instance", instance_in(active))])
    return prefix + ", ".join(parts), children


# The printers

DESCRIBERS = {
    "Future": describe_future,
    "Promise": describe_future,
    "Proxy": describe_proxy,
    "WeakProxy": describe_proxy,
    "Pool": describe_proxy,
    "Task": describe_task,
}


def pointers_in(value: gdb.Value) -> Iterator[gdb.Value]:
    """Reads a gdb.Value and not a Cell, because a handle may be in a register."""
    of_type = value.type.strip_typedefs()
    if of_type.code == gdb.TYPE_CODE_PTR:
        yield value
    elif of_type.code == gdb.TYPE_CODE_STRUCT:
        for field in of_type.fields():
            if hasattr(field, "bitpos"):
                yield from pointers_in(value[field])


def describe(value: gdb.Value, kind: str, handle: gdb.Type) -> Description:
    try:
        pointer = next(pointers_in(value))  # Each handle begins with one to what it refers to.
        if pointer.is_optimized_out:
            return "<optimized out>", []
        if not pointer:
            return "empty", []
        target = Cell(int(pointer), pointer.type.strip_typedefs().target())
        return DESCRIBERS[kind](target, handle.template_argument(0))
    except (*UNREADABLE, StopIteration):
        return "<unreadable>", []


class Text:
    def __init__(self, text: str) -> None:
        self._text = text

    def to_string(self) -> str:
        return self._text


class TextWithChildren(Text):
    def __init__(self, text: str, children: Children) -> None:
        super().__init__(text)
        self._children = children

    def children(self) -> Iterator[Tuple[str, Union[gdb.Value, str]]]:
        return iter(self._children)


class Printers(gdb.printing.PrettyPrinter):
    def __call__(self, value: gdb.Value) -> Optional[Text]:
        shown = handle = value.type.strip_typedefs().unqualified()
        while handle.code == gdb.TYPE_CODE_STRUCT:
            match = re.fullmatch(NAMESPACE + r"(\w+)<.*>", handle.tag or "")
            if match and match[1] in DESCRIBERS:
                text, children = describe(value, match[1], handle)
                text = f"{plain(shown)} {text}"
                return TextWithChildren(text, children) if children else Text(text)
            # A derived class with data of its own is left to gdb, which shows that too.
            fields = handle.fields()
            if len(fields) != 1 or not fields[0].is_base_class:
                break
            handle = fields[0].type.strip_typedefs()
        return None


# The frame filter

OWN_FUNCTION = re.compile(rf"(non-virtual thunk to )?{NAMESPACE}detail::|_Z(Thn\d+_|Z*)NK?6activo")
STANDARD_GLUE = re.compile(
    r"std::(\w+::)?(_*invoke|_*thread|coroutine_handle<)|_ZN?St(3__1)?\d+_*invoke"
)
# The first that matches a frame's name says what is running.
KINDS = (
    ("task step", r"\bTaskCore<.*::step\b"),
    ("coroutine", r"detail::Coroutine<.*::(run|resume)\b"),
    ("continuation", r"detail::(WithValue|BoundToValue|Continuation)<.*::(operator\(\)|react)"),
    ("periodic call", r"detail::Periodic<.*::run\b"),
    ("constructor", r"detail::Constructor<.*::run\b"),
    ("post", r"detail::Post<.*::run\b"),
    ("call", r"detail::BasicCall<.*::run\b"),
)


def is_own(frame: gdb.Frame) -> bool:
    if OWN_FUNCTION.match(frame.name() or ""):
        return True
    # g++ gives a local function, such as a lambda, no qualified name.
    source = frame.find_sal().symtab
    if source and "activo/detail/" in source.filename:
        return True
    try:
        return any(symbol.name == "activo_object" for symbol in frame.block())  # ACTIVO_METHOD
    except RuntimeError:
        return False


def is_foldable(decorator: FrameDecorator) -> bool:
    frame = decorator.inferior_frame()
    if frame.newer() is None:
        return False  # Where the thread has stopped is always shown.
    return is_own(frame) or bool(STANDARD_GLUE.match(frame.name() or ""))


def running_on(frames: List[gdb.Frame]) -> str:
    for frame in frames:
        if "::take_turn" not in (frame.name() or ""):
            continue
        with contextlib.suppress(*UNREADABLE):
            reference = frame.read_var("object")
            active = as_whole(Cell(int(reference.address), reference.type.target()))
            unnamed = "a pool" if is_pool(active) else plain(active.type.template_argument(0))
            return f" on {given_name(active) or unnamed}"
    return ""


class Folded(FrameDecorator):
    """Stands for several frames. It has no elided(), because `bt` would print those."""

    def __init__(self, decorators: List[FrameDecorator]) -> None:
        super().__init__(decorators[0])
        self._frames = [each.inferior_frame() for each in decorators]

    def function(self) -> str:
        names = [frame.name() or "" for frame in self._frames]
        kinds = (kind for name in names for kind, pattern in KINDS if re.search(pattern, name))
        kind = next(kinds, "")
        what = kind and f"{kind}{running_on(self._frames)}, "
        return f"[activo: {what}{len(names)} frames]"

    def nothing(self) -> None:
        return None

    address = filename = line = frame_args = frame_locals = nothing


class Folder:
    """Folds each stretch of activo's inner frames into one."""

    name = "activo"
    priority = 100
    enabled = True

    def filter(self, decorators: Iterable[FrameDecorator]) -> Iterator[FrameDecorator]:
        for foldable, group in itertools.groupby(decorators, is_foldable):
            if not foldable:
                yield from group
                continue
            stretch = list(group)
            if len(stretch) > 1 and any(is_own(each.inferior_frame()) for each in stretch):
                yield Folded(stretch)
            else:
                yield from stretch


if __name__ == "__main__":
    # All scripts that gdb sources share their globals, so a later one could replace these.
    runpy.run_path(__file__)
else:
    gdb.printing.register_pretty_printer(None, Printers("activo"), replace=True)
    gdb.frame_filters[Folder.name] = Folder()
