"""The generated Verilog, as tools and reviewers read it."""

import os
import re
import subprocess
import sys
from importlib.metadata import version

import pytest
from amaranth import Array, Cat, Instance, Module, Mux, Signal, signed
from amaranth.back import rtlil
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from tritwave_hw.config import PRESETS
from tritwave_hw.config_file import load_config
from tritwave_hw.target.fingerprint import compute_fingerprint
from tritwave_hw.verilog.writer import (
    CELL_FILES,
    TOP,
    count_storage_bits_in_files,
    generate_core_verilog,
    to_verilog,
)
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_tb.build import core_files
from tritwave_tb.simulators.toolchain import get_verilator_toolchain

DECLARATION = re.compile(
    r"^  (?:(input|output) )?(?:wire|reg) (?:signed )?(?:\[\d+:0\] )?\\?(\w+)", re.MULTILINE
)


def read_core(preset):
    return {file.name: file.read_text() for file in core_files(PRESETS[preset])}


@pytest.mark.parametrize(
    "preset", [pytest.param("fast", marks=pytest.mark.slow), "nano", "compact", "tiny"]
)
def test_verilator_lint_is_clean(tmp_path, preset):
    files = core_files(PRESETS[preset])
    lint = ["verilator", "--lint-only", "-Wall", "-fno-dfg", "--top-module", TOP, *files]
    assert "%Warning" not in get_verilator_toolchain().run(lint, tmp_path)


@pytest.mark.parametrize("preset", ["fast", "tiny"])
def test_at_most_15_percent_of_nets_are_anonymous(preset):
    """Counts declarations, each module once. `SIGNAL_tmpN` has no name in the source."""
    nets = DECLARATION.findall("".join(read_core(preset).values()))
    anonymous = [name for _, name in nets if re.fullmatch(r"\w+_tmp\d+(_\d+)?", name)]
    assert 0 < len(anonymous) <= 0.15 * len(nets)
    assert not [name for _, name in nets if re.fullmatch(r"_\d+_|_signal.*|port_\d+_\d+", name)]
    assert not [name for direction, name in nets if direction and name.startswith("unnamed")]


def test_each_module_has_its_own_file():
    files = read_core("tiny")
    modules = {name: re.findall(r"^module (\w+)", text, re.M) for name, text in files.items()}
    assert all(name.startswith("tritwave_ram_") for name in modules.pop("tritwave_ram.v"))
    assert len(modules) > 20 and all(names == [file[:-2]] for file, names in modules.items())


def test_headers_identify_version_and_configuration(tmp_path):
    files, config = read_core("tiny"), PRESETS["tiny"]
    for name, text in files.items():
        for expected in (f"tritwave {version('tritwave')}", f"{compute_fingerprint(config):#010x}"):
            assert (expected in text.partition("\n\n")[0]) == (name not in CELL_FILES)
    toml_lines = re.findall(r"^//   (.*)", files[f"{TOP}.v"], re.MULTILINE)
    (path := tmp_path / "config.toml").write_text("\n".join(toml_lines))
    assert load_config(path) == config


def test_no_lint_waiver_covers_a_whole_module():
    text = "".join(read_core("tiny").values())
    regions = re.findall(r"lint_save(.*?)lint_restore", text, re.DOTALL)
    assert sum(region.count("lint_off") for region in regions) == text.count("lint_off") > 0
    assert not [region for region in regions if "endmodule" in region or "WIDTH" in region]


class Handshake(wiring.Component):
    request: In(1)
    done: In(1)
    busy: Out(1)

    def elaborate(self, platform):
        m = Module()
        with m.FSM():
            with m.State("IDLE"), m.If(self.request):
                m.next = "BUSY"
            with m.State("BUSY"):
                m.d.comb += self.busy.eq(1)
                with m.If(self.done):
                    m.next = "HOLD"
            with m.State("HOLD"):
                m.next = "IDLE"
        return m


def test_fsm_states_are_named():
    text = to_verilog(Handshake(), "top")["top.v"]
    states = dict(re.findall(r"localparam (\w+) = 2'd(\d);", text))
    assert states == {"STATE_IDLE": "0", "STATE_BUSY": "1", "STATE_HOLD": "2"}
    assert "fsm_state == STATE_BUSY" in text and "done ? STATE_HOLD" in text
    assert not re.search(r"fsm_state == \d", text)


class Wrapper(wiring.Component):
    a: In(2)
    y: Out(1)

    def elaborate(self, platform):
        m = Module()
        m.submodules.pad = Instance("vendor__cell", p_MODE="a b", i_A__1=self.a + 1, o_Y=self.y)
        return m


def test_external_instance_keeps_its_names_and_parameters():
    text = to_verilog(Wrapper(), "top")["top.v"]
    assert 'vendor__cell #(\n    .MODE("a b")' in text and ".A__1(pad_A_1_tmp0)" in text


class Operators(wiring.Component):
    """Every operator on operands of mixed width and sign, alone and nested in others."""

    a: In(4)
    b: In(signed(3))
    c: In(data.StructLayout({"low": 2, "high": signed(4)}))
    end: In(signed(4))  # a Verilog keyword
    result: Out(1000)

    def elaborate(self, platform):
        m, a, b, low, high, end = Module(), self.a, self.b, self.c.low, self.c.high, self.end
        values = [-b, ~a, a + b, b - high, a * low, b * end, a & b, b | low, a ^ end, a << low]
        values += [b << low, a >> low, end >> low, a.bit_select(low, 2), a // low, a % 3, abs(b)]
        values += [a < b, b >= end, a <= 15, low > 7, a == 0, b != -1, a.xor(), b.all(), ~~a]
        values += [(end >> low) & a, a - (low - a), Array([a, low, b])[low], (a + low)[1:3]]
        values += [Mux(a[0], end, high).as_unsigned() < Mux(a[1], high, end).as_unsigned()]
        values += [end.as_unsigned() < Signal.like(end).as_unsigned(), Mux(Mux(b, a, low), a, b)]
        values += [(end & high) < (end | high), ~(a < low) ^ (a | low).any(), -(~b)]
        m.d.comb += self.result.eq(Cat(values))
        return m


def test_formatted_verilog_is_equivalent_to_amaranth_rtlil(tmp_path):
    text = to_verilog(Operators(), "actual")["actual.v"]
    (tmp_path / "actual.v").write_text(text)
    (tmp_path / "expected.il").write_text(rtlil.convert(Operators(), "expected"))
    commands = "read_rtlil expected.il", "read_verilog actual.v", "proc -norom"
    commands += "delete -port actual/clk actual/rst", "miter -equiv -flatten expected actual miter"
    assert "SUCCESS" in run_yosys(tmp_path, *commands, "sat -verify -prove trigger 0 miter")


def test_yosys_infers_every_ram_with_a_clocked_read_port(tmp_path):
    (tmp_path / "rams.v").write_text(text := read_core("fast")["tritwave_ram.v"])
    count = len(re.findall("^module ", text, re.MULTILINE))
    clocked = f"select -assert-count {count} t:$mem_v2 r:RD_CLK_ENABLE=1'1 %i"
    run_yosys(tmp_path, "read_verilog rams.v", "proc", "opt", "memory -nomap", clocked)
    assert count >= 6


def test_default_core_stores_under_half_of_cutie_bits():
    weight_bits = 96 * PRESETS["fast"].weight_depth * 174
    assert weight_bits < count_storage_bits_in_files(core_files(PRESETS["fast"])) <= 1_200_000


def test_core_has_no_initial_values():
    text = "".join(read_core("tiny").values())
    assert not re.search(r"^\s*(initial|(output )?reg .*=)", text, re.MULTILINE)


def test_output_is_independent_of_hash_seed():
    script = (
        "from tritwave_hw.config import PRESETS;"
        "from tritwave_hw.verilog.writer import generate_core_verilog;"
        "print(generate_core_verilog(PRESETS['tiny']))"
    )
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    output = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert output.strip() == str(generate_core_verilog(PRESETS["tiny"]))
