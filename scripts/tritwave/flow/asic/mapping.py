"""The library cell for each function, in the formats that Yosys and ABC read."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from tritwave_hw.rtl.cells.clock_gate import ClockGate, DftClockGate
from tritwave_sw.errors import InputError

from .liberty import STATE_KEYS, Cell, Library, compute_truth_table

CLOCK_GATES = ClockGate, DftClockGate  # the modules that the library's clock gate replaces
_PINS = "PIN * UNKNOWN 1 999 1 0 1 0"
_ADDER = {
    "Y": compute_truth_table("A ^ B ^ C", "ABC"),
    "X": compute_truth_table("A B + B C + A C", "ABC"),
}


def _format_instance(cell: Cell, nets: dict[str, str]) -> str:
    return f"{cell.name} _TECHMAP_REPLACE_ ({', '.join(f'.{p}({n})' for p, n in nets.items())});"


def format_stub(name: str, inputs: dict[str, int], outputs: dict[str, int]) -> str:
    """Return an empty Verilog module with ports of the given widths."""
    ports = (
        f"{direction} [{width - 1}:0] {port}"
        for direction, widths in (("input", inputs), ("output", outputs))
        for port, width in widths.items()
    )
    return f"module {name} ({', '.join(ports)});\nendmodule\n"


def _parse_literal(cell: Cell, function: str) -> tuple[str, bool] | None:
    """Return the input and whether it is inverted, if `function` depends on that one alone."""
    names = set(re.findall(r"\w+", function))
    if len(names) != 1 or not names <= cell.inputs.keys():
        return None
    return names.pop(), bool(cell.compute_truth_table(function)[0])


def _format_storage_cell(cell: Cell, clock: str, reset_value: bool | None) -> str | None:
    """Return Verilog that stores `D` in `cell` at `clock`, or `None` if the cell cannot.

    With `reset_value`, `R` sets that value asynchronously. Unused asynchronous pins are tied off.
    """
    assert cell.state
    clock_key, data_key = STATE_KEYS[cell.state.kind]
    literals = {
        key: literal
        for key in (clock_key, data_key, "clear", "preset")
        if (literal := _parse_literal(cell, cell.state.values.get(key, "")))
    }
    pins = sorted(pin for pin, _ in literals.values())
    if pins != sorted(cell.inputs) or not {clock_key, data_key} <= literals.keys():
        return None  # a scan, enable or set-reset cell
    sources = dict.fromkeys(literals, "1'b0") | {clock_key: clock}
    stores_complement = literals[data_key][1]
    if reset_value is not None:
        keys = ["preset", "clear"] if reset_value != stores_complement else ["clear", "preset"]
        if not (usable_keys := [key for key in keys if key in literals]):
            return None
        sources[usable_keys[0]] = "R"
        stores_complement ^= usable_keys[0] != keys[0]
    nets = {pin: "~" * inverted + sources[key] for key, (pin, inverted) in literals.items()}
    data_pin, data_inverted = literals[data_key]
    nets[data_pin] = "~" * (data_inverted != stores_complement) + "D"
    output = next(iter(cell.outputs))
    inversion = "~" * bool(cell.function(output)[0] != stores_complement)
    return f"wire q; assign Q = {inversion}q; {_format_instance(cell, nets | {output: 'q'})}"


class Mapping:
    """Selects the cheapest cell of each function, because no path is timing-critical."""

    def __init__(self, library: Library) -> None:
        self.library, self._cells = library, list(library.cells.values())
        self.inverter = self._select_cheapest("inverter", self._find_cells([1, 0]))
        self._select_cheapest("buffer", self._find_cells([0, 1]))

    def get_cost(self, cell: Cell) -> float:
        return self.compute_cost(cell.area, cell.leakage)

    def compute_cost(self, area_um2: float, power_pw: float) -> float:
        """Return area plus power, relative to the smallest inverter's area and leakage."""
        unit = self._smallest_inverter
        return area_um2 / (unit.area or 1) + power_pw / (unit.leakage or np.inf)

    @cached_property
    def _smallest_inverter(self) -> Cell:
        return min(self._find_cells([1, 0]), key=lambda cell: (cell.area, cell.leakage))

    def _get_logic_cells(self, outputs: int) -> list[Cell]:
        return [cell for cell in self._cells if cell.is_logic and len(cell.outputs) == outputs]

    def _find_cells(self, table: Sequence[int]) -> list[Cell]:
        return [
            c for c in self._get_logic_cells(1) if np.array_equal(c.function(*c.outputs), table)
        ]

    def _select_cheapest(self, description: str, cells: Iterable[Cell]) -> Cell:
        if not (cells := list(cells)):
            raise InputError(
                f"{', '.join(self.library.names)}: no {description} cell in the library"
            )
        return min(cells, key=self.get_cost)

    @cached_property
    def buffer(self) -> Cell:
        """The buffer with the lowest cost-delay product at a large load, so never a delay cell."""

        def get_cost_delay_product(cell: Cell) -> float:
            (output,), load = cell.outputs.values(), 64 * self._smallest_load
            return self.get_cost(cell) * max(a.delay(a.delay.slews[1], load) for a in output.arcs)

        return min(self._find_cells([0, 1]), key=get_cost_delay_product)

    @property
    def _smallest_load(self) -> float:
        return next(iter(self.inverter.inputs.values())).capacitance

    @cached_property
    def clock_gate(self) -> Cell | None:
        """The cheapest one, preferably with a test pin. `dont_use` excludes none but ranks last."""

        def get_rank(cell: Cell) -> tuple[bool, bool, float]:
            has_test_pin = bool(cell.find_marked_pins("clock_gate_test_pin"))
            return cell.dont_use, not has_test_pin, self.get_cost(cell)

        return min((cell for cell in self._cells if cell.gates_clock), key=get_rank, default=None)

    @cached_property
    def flip_flop(self) -> Cell:
        return self._select_cheapest("flip-flop", self._find_storage_cells("ff"))

    @cached_property
    def latch(self) -> Cell:
        return self._select_cheapest("latch", self._find_storage_cells("latch"))

    def _find_storage_cells(self, kind: str, reset_value: bool | None = None) -> list[Cell]:
        """Return the suitable cells with an active-high clock or, if there is none, the others."""
        cells, active_high_cells = [], []
        for cell in self._cells:
            if (
                cell.state
                and cell.state.kind == kind
                and _format_storage_cell(cell, "C", reset_value)
            ):
                cells.append(cell)
                if not cell.compute_truth_table(cell.state.values[STATE_KEYS[kind][0]])[0]:
                    active_high_cells.append(cell)
        return active_high_cells or cells

    @cached_property
    def stubs(self) -> str:
        """An empty Verilog module for each cell, and for the core's clock gates."""
        ports: dict[str, tuple[Iterable[str], Iterable[str]]] = {
            cell.name: (cell.inputs, cell.outputs) for cell in self._cells
        }
        ports |= {g.module_name: (("clk", *g.ENABLE_PORTS), ["gated_clk"]) for g in CLOCK_GATES}
        return "".join(
            format_stub(name, dict.fromkeys(inputs, 1), dict.fromkeys(outputs, 1))
            for name, (inputs, outputs) in ports.items()
        )

    @cached_property
    def genlib(self) -> str:
        """The logic cells, for ABC."""
        best: dict[bytes, Cell] = {}
        for cell in sorted(self._get_logic_cells(1), key=self.get_cost):
            if len(cell.inputs) > 1 or cell is self.inverter:
                best.setdefault(cell.function(*cell.outputs).tobytes(), cell)
        lines = ["GATE ZERO 0 Y=CONST0;", "GATE ONE 0 Y=CONST1;", f"GATE WIRE 0 Y=A; {_PINS}"]
        for cell in best.values():
            rows, names = np.flatnonzero(cell.function(*cell.outputs)), list(enumerate(cell.inputs))
            terms = (
                "*".join(pin if row >> k & 1 else f"!{pin}" for k, pin in names) for row in rows
            )
            gate = f"GATE {cell.name} {self.get_cost(cell):.3f} {cell.pins[-1]}={'+'.join(terms)};"
            lines.append(f"{gate} {_PINS}")
        return "\n".join([*lines, ""])

    @cached_property
    def techmap(self) -> str:
        """Verilog that turns storage, full adders, the clock gate and ABC's wires into cells."""
        vectors = "(input [WIDTH-1:0] A, B, C, output [WIDTH-1:0] X, Y)"
        modules = {
            "\\$_DFF_P_ (input C, D, output Q)": _format_storage_cell(self.flip_flop, "C", None),
            "\\$_DFF_PP0_ (input C, R, D, output Q)": self._format_reset_flip_flop(False),
            "\\$_DFF_PP1_ (input C, R, D, output Q)": self._format_reset_flip_flop(True),
            "\\$_DLATCH_P_ (input E, D, output Q)": _format_storage_cell(self.latch, "E", None),
            f"\\$fa #(parameter WIDTH = 1) {vectors}": self._format_adder(),
            "ZERO (output Y)": "assign Y = 0;",
            "ONE (output Y)": "assign Y = 1;",
            "WIRE (input A, output Y)": "assign Y = A;",
        }
        for gate in CLOCK_GATES:
            ports = f"(input clk, {', '.join(gate.ENABLE_PORTS)}, output gated_clk)"
            modules[f"{gate.module_name} {ports}"] = self._format_gate(*gate.ENABLE_PORTS)
        return "".join(f"module {h};\n{body}\nendmodule\n" for h, body in modules.items() if body)

    def _format_reset_flip_flop(self, reset_value: bool) -> str | None:
        cell = min(self._find_storage_cells("ff", reset_value), key=self.get_cost, default=None)
        return _format_storage_cell(cell, "C", reset_value) if cell else None

    def _format_adder(self) -> str:
        for cell in sorted(self._get_logic_cells(2), key=self.get_cost):
            outputs = {
                name: (pin, sign)
                for name, table in _ADDER.items()
                for pin in cell.outputs
                for sign, expected in (("", table), ("~", ~table))
                if np.array_equal(cell.function(pin), expected)
            }
            if len(outputs) == 2:
                nets = {pin: f"{name}[k]" for pin, name in zip(cell.inputs, "ABC", strict=True)}
                nets |= {pin: name.lower() for name, (pin, _) in outputs.items()}
                signs = (f"assign {n}[k] = {sign}{n.lower()};" for n, (_, sign) in outputs.items())
                adder = _format_instance(cell, nets).replace("_TECHMAP_REPLACE_", "adder")
                body = f"wire x, y; {adder} {' '.join(signs)}"
                return f"genvar k; for (k = 0; k < WIDTH; k = k + 1) begin {body} end"
        return ""

    def _format_gate(self, enable: str, test_enable: str = "1'b0") -> str:
        any_enable = f"{enable} | {test_enable}"
        if not (cell := self.clock_gate):
            latch = f"\\$_DLATCH_P_ latch (.E(~clk), .D({any_enable}), .Q(held));"
            return f"wire held; {latch} assign gated_clk = clk & held;"
        enable_pin, clock_pin, gated_pin = self.clock_gate_pins
        nets = dict.fromkeys(cell.inputs, "1'b0") | {clock_pin: "clk", enable_pin: any_enable}
        if self.test_pin:
            nets |= {enable_pin: enable, self.test_pin: test_enable}
        return _format_instance(cell, nets | {gated_pin: "gated_clk"})

    @property
    def test_pin(self) -> str | None:
        """The test enable of `clock_gate`."""
        pins = self.clock_gate.find_marked_pins("clock_gate_test_pin") if self.clock_gate else []
        return next(iter(pins), None)

    @property
    def clock_gate_pins(self) -> list[str]:
        """The enable, the clock and the gated clock."""
        cell = self.clock_gate
        assert cell
        return [
            cell.find_marked_pins(f"clock_gate_{role}_pin")[0]
            for role in ("enable", "clock", "out")
        ]
