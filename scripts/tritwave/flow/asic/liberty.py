"""Reading Liberty cell libraries. All values are converted to um2, ps, fF, fJ and pW."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tritwave_sw.errors import InputError

_STATEMENT = re.compile(
    r"""\s*(?:(?P<end>\})|;|(?P<key>\w+)\s*(?:
        :\s*(?P<value>"[^"]*"|[^;\n]*)
        |\((?P<arguments>(?:"[^"]*"|[^")])*)\)\s*(?P<opens>\{)?))""",
    re.VERBOSE,
)
_PREFIXES = {"": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15}
_MAX_INPUTS = 6
# Attributes of cells that have a logic function, but need another supply or a special placement.
_SPECIAL_FLAGS = (
    "is_isolation_cell",
    "is_level_shifter",
    "is_clock_isolation_cell",
    "is_macro_cell",
    "always_on",
    "pad_cell",
)
_SPECIAL_TYPES = ("retention_cell", "power_gating_cell", "switch_cell_type")
STATE_KEYS = {"ff": ("clocked_on", "next_state"), "latch": ("enable", "data_in")}


@dataclass
class Group:
    kind: str
    name: str
    values: dict[str, str] = field(default_factory=dict)
    groups: list[Group] = field(default_factory=list)

    def get_groups(self, *kinds: str) -> list[Group]:
        return [group for group in self.groups if group.kind in kinds]


def parse_liberty(text: str) -> Group:
    text = re.sub(r"/\*.*?\*/|\\\s*\n|^\s*//[^\n]*", " ", text, flags=re.DOTALL | re.MULTILINE)
    stack, position = [Group("", "")], 0
    while match := _STATEMENT.match(text, position):
        position, attribute = (
            match.end(),
            (match["value"] or match["arguments"] or "").replace('"', ""),
        )
        if match["opens"]:
            stack[-1].groups.append(group := Group(match["key"], attribute.strip()))
            stack.append(group)
        elif match["end"]:
            stack.pop()
        elif match["key"]:
            stack[-1].values[match["key"]] = attribute.strip()
    if len(stack) != 1 or text[position:].strip() or not stack[0].get_groups("library"):
        raise ValueError(f"syntax error at {text[position : position + 30].strip()!r}")
    return stack[0].get_groups("library")[0]


def compute_truth_table(
    function: str, variables: Sequence[str], complements: Mapping[str, str] = {}
) -> NDArray:
    """Return a function's value for each row, in which bit k is variable k."""
    rows = np.arange(1 << len(variables))
    known = {name: rows >> bit & 1 == 1 for bit, name in enumerate(variables)}
    known |= {name: ~known[other] for name, other in complements.items()}
    known |= {"0": rows < 0, "1": rows >= 0}
    tokens = ["", *reversed(re.findall(r"\w+|\S", function))]

    def accept(*expected: str) -> bool:
        return tokens[-1] in expected and bool(tokens.pop())

    def parse_factor() -> NDArray:
        if accept("!"):
            return ~parse_factor()
        if accept("("):
            value = parse_or()
            accept(")")
        else:
            value = known[tokens.pop()]
        return ~value if accept("'") else value

    def parse_xor() -> NDArray:
        value = parse_factor()
        return value ^ parse_xor() if accept("^") else value

    def parse_and() -> NDArray:
        value = parse_xor()
        return value & parse_and() if accept("*", "&") or tokens[-1] not in "+|)" else value

    def parse_or() -> NDArray:
        value = parse_and()
        return value | parse_or() if accept("+", "|") else value

    return parse_or()


@dataclass(frozen=True, eq=False)
class Table:
    """A lookup table by input slew and output load, with linear extrapolation."""

    slews: NDArray
    loads: NDArray
    values: NDArray

    def __call__(self, slew: ArrayLike, load: ArrayLike) -> NDArray:
        (i, u), (j, v) = _locate_interval(self.slews, slew), _locate_interval(self.loads, load)
        low, high = (self.values[k, j] * (1 - v) + self.values[k, j + 1] * v for k in (i, i + 1))
        return low * (1 - u) + high * u


def _locate_interval(axis: NDArray, value: ArrayLike) -> tuple[NDArray, NDArray]:
    index = axis[1:-1].searchsorted(value)
    return index, (value - axis[index]) / (axis[index + 1] - axis[index])


@dataclass(frozen=True)
class Arc:
    """How one edge of an output follows an input. Edge 0 rises and edge 1 falls."""

    source: str
    source_edges: tuple[int, ...]
    edge: int
    delay: Table
    slew: Table


@dataclass(frozen=True)
class InternalPower:
    """The energy inside a cell when a pin rises and when it falls."""

    source: str
    when: str  # empty for the default, which applies whenever no other condition does
    edges: tuple[Table, ...]


@dataclass(frozen=True)
class Pin:
    values: dict[str, str]
    capacitance: float
    arcs: list[Arc]
    internal: list[InternalPower]


@dataclass(frozen=True, eq=False)
class Cell:
    name: str
    area: float
    leakage: float
    inputs: dict[str, Pin]
    outputs: dict[str, Pin]
    state: Group | None  # its `ff` or `latch`
    gates_clock: bool
    dont_use: bool  # only a clock gate: libraries mark them so that they are not used as logic

    @cached_property
    def pins(self) -> list[str]:
        return [*self.inputs, *self.outputs]

    @property
    def is_logic(self) -> bool:
        return not (self.state or self.gates_clock)

    def find_marked_pins(self, mark: str) -> list[str]:
        pins = self.inputs | self.outputs
        return [name for name, pin in pins.items() if pin.values.get(mark) == "true"]

    @cached_property
    def clock(self) -> str | None:
        if self.gates_clock:
            return self.find_marked_pins("clock_gate_clock_pin")[0]
        control = self.state and self.state.values.get(STATE_KEYS[self.state.kind][0])
        return re.findall(r"\w+", control)[0] if control else None

    def function(self, output: str) -> NDArray:
        """Return an output's truth table, over the inputs and then any stored bit."""
        return self.compute_truth_table(self.outputs[output].values["function"])

    def compute_truth_table(self, function: str) -> NDArray:
        stored, *complement = re.findall(r"\w+", self.state.name) if self.state else [""]
        variables = [*self.inputs, *filter(None, [stored])]
        return compute_truth_table(function, variables, dict.fromkeys(complement, stored))


@dataclass(frozen=True, eq=False)
class Library:
    names: list[str]
    volts: float
    time_unit_ps: float
    cells: dict[str, Cell]


@contextmanager
def open_liberty(path: Path) -> Iterator[Reader]:
    """Parse a file, which may be gzipped. Errors in it, also in the block, raise `InputError`."""
    try:
        data = path.read_bytes()
        text = (gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data).decode("latin1")
        yield Reader(parse_liberty(text))
    except KeyError as error:
        raise InputError(f"{path}: not a usable Liberty file: {error} is missing") from None
    except (OSError, EOFError, zlib.error, ValueError, IndexError) as error:
        message = getattr(error, "strerror", None) or f"not a usable Liberty file: {error}"
        raise InputError(f"{path}: {message}") from None


def read_library(paths: Sequence[Path]) -> Library:
    """Read the general-purpose cells of Liberty files."""
    readers = []
    cells: dict[str, Cell] = {}
    for path in paths:
        with open_liberty(path) as reader:
            cells |= {cell.name: cell for cell in reader.read_cells()}
        readers.append(reader)
    return Library([path.name for path in paths], readers[0].volts, readers[0].ps, cells)


def _is_special_purpose(cell: Group) -> bool:
    has_flag = any(cell.values.get(flag) == "true" for flag in _SPECIAL_FLAGS)
    return has_flag or any(key in cell.values for key in _SPECIAL_TYPES)


def _parse_numbers(text: str) -> NDArray:
    return np.array(text.replace(",", " ").split(), float)


def _parse_unit(text: str) -> float:
    if not (match := re.fullmatch(r"([\d.]+)[\s,]*([munpf]?)[swfv]", text.lower())):
        raise ValueError(f"{text!r} is not a valid unit")
    return float(match[1]) * _PREFIXES[match[2]]


class Reader:
    """One parsed file. `ps`, `ff`, `fj` and `pw` are the sizes of its units."""

    def __init__(self, library: Group) -> None:
        self.library, values = library, library.values
        self.ps = _parse_unit(values.get("time_unit", "1ns")) / 1e-12
        self.ff = _parse_unit(values["capacitive_load_unit"]) / 1e-15
        self.pw = _parse_unit(values["leakage_power_unit"]) / 1e-12
        volt = _parse_unit(values.get("voltage_unit", "1V"))
        self.volts, self.fj = float(values["nom_voltage"]) * volt, self.ff * volt**2
        templates = library.get_groups("lu_table_template", "power_lut_template")
        self._templates = {(group.kind[0], group.name): group.values for group in templates}

    def read_cells(self) -> Iterator[Cell]:
        for group in self.library.get_groups("cell"):
            states, pins = group.get_groups("ff", "latch"), group.get_groups("pin")
            gate = group.values.get("clock_gating_integrated_cell", "").startswith("latch_posedge")
            input_pins, output_pins = (
                [pin for pin in pins if pin.values.get("direction") == direction]
                for direction in ("input", "output")
            )
            is_excluded = group.values.get("dont_use") == "true"
            has_functions = all(
                "function" in p.values and "three_state" not in p.values for p in output_pins
            )
            if (
                all(re.fullmatch(r"[A-Za-z_]\w*", part.name, re.ASCII) for part in (group, *pins))
                and not _is_special_purpose(group)
                and (gate or not is_excluded)
                and output_pins
                and len(input_pins) <= _MAX_INPUTS
                and (
                    gate or (has_functions and not group.get_groups("statetable", "bus", "bundle"))
                )
            ):
                yield self._read_cell(
                    group, input_pins, output_pins, None if gate or not states else states[0], gate
                )

    def _read_cell(
        self,
        group: Group,
        input_pins: list[Group],
        output_pins: list[Group],
        state: Group | None,
        gate: bool,
    ) -> Cell:
        # A cell may list each value twice: for its supply pin and for its ground pin.
        grounds = {p.name for p in group.get_groups("pg_pin") if "power" not in p.values["pg_type"]}

        def get_supply_groups(owner: Group, kind: str) -> list[Group]:
            return [
                g for g in owner.get_groups(kind) if g.values.get("related_pg_pin") not in grounds
            ]

        leakage_groups = get_supply_groups(group, "leakage_power")
        leakage_groups = [
            entry for entry in leakage_groups if "when" not in entry.values
        ] or leakage_groups
        mean = sum(float(entry.values["value"]) for entry in leakage_groups) / max(
            len(leakage_groups), 1
        )
        leakage = float(group.values.get("cell_leakage_power", mean)) * self.pw
        inputs, outputs = (
            {
                pin.name: Pin(
                    pin.values,
                    float(pin.values.get("capacitance", 0)) * self.ff,
                    list(self.read_arcs(pin)),
                    [
                        self.read_internal_power(pin, power)
                        for power in get_supply_groups(pin, "internal_power")
                    ],
                )
                for pin in pins
            }
            for pins in (input_pins, output_pins)
        )
        area, dont_use = float(group.values["area"]), group.values.get("dont_use") == "true"
        return Cell(group.name, area, leakage, inputs, outputs, state, gate, dont_use)

    def read_arcs(self, pin: Group) -> Iterator[Arc]:
        for timing in pin.get_groups("timing"):
            for edge, word in enumerate(("rise", "fall")):
                senses = {"positive_unate": (edge,), "negative_unate": (1 - edge,)}
                edges = senses.get(timing.values.get("timing_sense", ""), (0, 1))
                pair = [
                    *timing.get_groups(f"cell_{word}"),
                    *timing.get_groups(f"{word}_transition"),
                ]
                if len(pair) != 2:
                    continue
                for source in timing.values["related_pin"].split():
                    yield Arc(
                        source, edges, edge, *(self._read_table(t, "l", self.ps) for t in pair)
                    )

    def read_internal_power(self, pin: Group, power: Group) -> InternalPower:
        tables = power.get_groups("rise_power", "fall_power") or power.get_groups("power") * 2
        source = power.values.get("related_pin", pin.name).split()[0]
        edges = tuple(self._read_table(table, "p", self.fj) for table in tables)
        return InternalPower(source, power.values.get("when", ""), edges)

    def _read_table(self, group: Group, kind: str, scale: float) -> Table:
        attributes = self._templates.get((kind, group.name), {}) | group.values
        axes = {
            "capacitance" in attributes[f"variable_{k}"]: _parse_numbers(attributes[f"index_{k}"])
            for k in (1, 2)
            if f"variable_{k}" in attributes
        }
        slews, loads = (axes.get(is_load, np.zeros(1)) for is_load in (False, True))
        order = "F" if next(iter(axes), False) else "C"
        values = _parse_numbers(attributes["values"]).reshape(len(slews), len(loads), order=order)  # type: ignore[call-overload]
        slews, loads = (a if len(a) > 1 else np.arange(2.0) for a in (slews, loads))
        values = np.broadcast_to(values * scale, (len(slews), len(loads)))
        return Table(slews * self.ps, loads * self.ff, values)
