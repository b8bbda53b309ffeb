"""What `generate` writes, in the tools that it is written for."""

import gzip
import io
import json
import re
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import pythondata_cpu_picorv32
from amaranth import Cat, ClockSignal, Const, Instance, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from tritwave.cli import main
from tritwave_hw.config import Config
from tritwave_hw.config_file import format_config, load_config
from tritwave_hw.core import signature
from tritwave_hw.host.register_map import registers
from tritwave_hw.verilog.writer import TOP, core_instance, to_verilog
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_sw.network_file import save_network
from tritwave_sw.reference import golden
from tritwave_sw.reference.decision import decide_steps
from tritwave_sw.reference.prototypes import EMPTY_SCORE, PrototypeTable
from tritwave_sw.support.tools import run_tool
from tritwave_tb.build import build_simulator
from tritwave_tb.simulators.harness import FEEDER_SIGNATURE, Feeder
from tritwave_tb.simulators.toolchain import get_verilator_toolchain

CLOCK_HZ = 120_001  # a frame's cycles are enough for its events
RAM_WORDS = 2048
STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]


class Soc(wiring.Component):
    """PicoRV32 with RAM at 0, the core at 0x4000_0000 and an output register at 0x8000_0000."""

    def __init__(self, config):
        self._core = signature(config).create(path=("core",))
        feeds = dict.fromkeys(("host_words", "event_words"), Out(FEEDER_SIGNATURE))
        outputs = {"output_valid": Out(1), "output_word": Out(32), "frame_tick": Out(1)}
        super().__init__({"boot": In(1), **feeds, **outputs})

    def elaborate(self, platform):
        m, core, bus = Module(), self._core, self._core.bus
        m.submodules.core = core_instance(core)
        valid, ready, second = Signal(), Signal(), Signal()
        address, data, strobes, read_data = Signal(32), Signal(32), Signal(4), Signal(32)
        m.submodules.cpu = Instance(
            "picorv32",
            p_ENABLE_IRQ=1,
            p_LATCHED_IRQ=0,
            p_STACKADDR=4 * RAM_WORDS,
            i_clk=ClockSignal(),
            i_resetn=self.boot,
            i_irq=Cat(Const(0, 3), core.irq, Const(0, 28)),
            o_mem_valid=valid,
            i_mem_ready=ready,
            o_mem_addr=address,
            o_mem_wdata=data,
            o_mem_wstrb=strobes,
            i_mem_rdata=read_data,
        )
        m.submodules.ram = ram = Memory(shape=32, depth=RAM_WORDS, init=[])
        m.submodules.firmware = firmware = Feeder()
        m.submodules.camera = camera = Feeder()
        wiring.connect(m, wiring.flipped(self.host_words), firmware.feed)
        wiring.connect(m, wiring.flipped(self.event_words), camera.feed)
        load, write, read = ram.write_port(), ram.write_port(granularity=8), ram.read_port()
        m.d.sync += [
            load.addr.eq(load.addr + load.en),
            second.eq(valid & ~ready),
            self.output_valid.eq(ready & address[31]),
            self.output_word.eq(data),
        ]
        m.d.comb += [
            firmware.words.ready.eq(1),
            load.en.eq(firmware.words.valid),
            load.data.eq(firmware.words.payload),
            write.en.eq(Mux(self.boot & valid & (address[30:] == 0), strobes, 0)),
            write.addr.eq(address[2:]),
            write.data.eq(data),
            read.addr.eq(address[2:]),
            bus.psel.eq(valid & address[30]),
            bus.penable.eq(second),
            bus.pwrite.eq(strobes.any()),
            bus.pstrb.eq(strobes),
            bus.paddr.eq(address),
            bus.pwdata.eq(data),
            ready.eq(Mux(address[30], bus.pready, second)),
            read_data.eq(Mux(address[30], bus.prdata, read.data)),
            core.stream.tvalid.eq(camera.words.valid),
            core.stream.tdata.eq(camera.words.payload),
            camera.words.ready.eq(core.stream.tready),
            self.frame_tick.eq(core.frame_tick),
        ]
        return m


@pytest.fixture(scope="module")
def generate(cores, simulated_clip, tmp_path_factory):
    """Runs `generate` for a small core, and returns its output directory and its JSON."""
    directory, results = tmp_path_factory.mktemp("with space"), {}
    save_network(simulated_clip.network, directory / "network")

    def run(core):
        if core not in results:
            (directory / f"{core}.toml").write_text(format_config(cores[core]))
            arguments = ["generate", "--config", directory / f"{core}.toml", "--json"]
            arguments += ["--network", directory / "network", "--sensor", "128x128"]
            arguments = [*map(str, arguments), "--clock-hz", str(CLOCK_HZ), "--out"]
            with redirect_stdout(io.StringIO()) as output:
                assert main([*arguments, str(directory / core)]) == 0
            results[core] = (
                directory / core,
                json.loads(output.getvalue()) | {"arguments": arguments},
            )
        return results[core]

    return run


def test_c_driver_on_risc_v_matches_golden_scores(
    generate, cores, simulated_clip, program, run_bench, tmp_path
):
    (out, report), network = generate("learning"), simulated_clip.network
    sources = [Path(__file__).with_name("firmware.c"), *out.glob("*.c")]
    flags = ["-march=rv32i", "-mabi=ilp32", "-mno-relax", "-Os", "-ffreestanding", "-nostdlib"]
    flags += [f"-DSPAN={network.span}", f"-DSTRIDE={network.input.stride}"]
    flags += ["-Wl,-N,-Ttext=0,-emain", f"-I{out}", *STRICT]
    run_tool([program("riscv64-unknown-elf-gcc"), *flags, *sources, "-o", "elf"], tmp_path)
    run_tool([program("riscv64-unknown-elf-objcopy"), "-Obinary", "elf", "firmware.bin"], tmp_path)
    (soc := tmp_path / "soc.v").write_text(to_verilog(Soc(cores["learning"]), "soc")["soc.v"])
    cpu = Path(pythondata_cpu_picorv32.data_file("picorv32.v"))
    run_bench(
        "bench_soc.py",
        build_simulator([soc, cpu, *map(Path, report["verilog"])], "soc"),
        cores["learning"],
    )

    def compute_expected_words(frames, table, **overrides):
        overridden = replace(network, rejection=replace(network.rejection, **overrides))
        for sequence, decision in enumerate(
            decide_steps(overridden, golden.run(overridden, frames, table)), 1
        ):
            flags = 0b11 | decision.wakeup << 2  # `window`, `result` and `gesture`
            yield from (flags, sequence, decision.scores.argmax(), decision.winner is None)
            yield -1 if decision.gesture is None else decision.gesture
            yield from decision.scores.tolist()
            yield from [EMPTY_SCORE] * (len(network.classes) + 2 - len(decision.scores))

    frames = np.zeros((network.span + 2 * network.input.stride, 16, 16), np.int8)
    for index, frame in enumerate(frames):
        frame[4:8, index % 4 * 4 :][:, :4] = 1 if index < network.span else -1
    table = PrototypeTable(network, 2)
    steps = golden.run(network, frames, table)
    next(step for step in steps if step.scores is not None)
    table.start_example(0, 2)
    assert len(list(steps)) == 2
    prototype, count = table.read_entry(0)
    table.delete_entry(0)
    table.load_entry(1, prototype, count)
    # A built-in class, a full table, a deletion during an example, and no activity; their flags.
    refusals = [4, 6, 0, 4, 7, 0b110 << 16]
    statuses = [1, 2, 3, 4, 0, 0]  # no core, another core's image, half an image, no network
    overrides = {"votes": 3, "min_margin": 2, "wake_classes": network.classes[1:]}
    expected = [
        *statuses,
        *compute_expected_words(frames[: network.span], None),
        *refusals,
        *(0, 0, 1 << 16, 0, count, *prototype.tolist(), 0, 0, 4),
        0,
        0,
        4,
        0,
        *compute_expected_words(simulated_clip.frames(), table, **overrides),
    ]
    assert json.loads((tmp_path / "output_words.json").read_text()) == expected


def test_learning_example_in_manual_compiles(generate, program, tmp_path):
    manual = (Path(__file__).parents[3] / "docs/prototype-head.md").read_text()
    (tmp_path / "example.c").write_text(re.search("```c\n(.*?)```", manual, re.S)[1])
    out, _ = generate("learning")
    run_tool([program("gcc"), *STRICT, f"-I{out}", "-c", "example.c"], tmp_path)
    assert '"learned_0",\n    "learned_1",\n};' in (out / "tritwave_network.c").read_text()


def test_c_driver_waits_time_out(generate, program, tmp_path):
    out, _ = generate("learning")
    sources = [Path(__file__).with_name("timeouts.c"), *out.glob("*.c")]
    flags = [f"-I{out}", "-DTRITWAVE_MAX_POLLS=1000", *STRICT]
    run_tool([program("gcc"), *flags, *sources, "-o", "timeouts"], tmp_path)
    output = subprocess.check_output([tmp_path / "timeouts"], text=True, timeout=60)
    no_core, timeout = "1 ", "5 "
    assert output.splitlines() == [
        no_core * 5,
        timeout * 5,
        f"{timeout * 3}0 0 ",
        timeout + no_core,
    ]


@pytest.mark.parametrize("core", ["learning", "no_engine"])
def test_fusesoc_lints_the_core(generate, core, tmp_path):
    lint = [sys.executable, "-m", "fusesoc.main", "--cores-root", generate(core)[0]]
    log = get_verilator_toolchain().run([*lint, "run", "--target", "lint", "tritwave"], tmp_path)
    assert "V e r i l a t i o n" in log and "%Warning" not in log
    (options,) = tmp_path.glob("build/*/lint/*.vc")
    assert {"--lint-only", "-Wall"} <= set(options.read_text().split())


def test_fusesoc_runs_the_testbench(generate, program, tmp_path):
    program("iverilog")
    fusesoc = [sys.executable, "-m", "fusesoc.main", "--cores-root", generate("apb")[0]]
    log = run_tool([*fusesoc, "run", "--target", "sim", "tritwave"], tmp_path)
    assert "PASS: 2 results of 5 scores" in log
    scores = (generate("apb")[0] / "tritwave_testbench_scores.hex").read_text().split()
    assert scores[:5] != scores[5:]


def test_cores_with_prefixes_share_a_design(generate, tmp_path, capsys):
    _, first = generate("apb")
    arguments = [*generate("no_engine")[1]["arguments"], str(tmp_path / "out"), "--prefix=left"]
    assert main(arguments) == 0
    second = json.loads(capsys.readouterr().out)
    assert second["top"] == "left_tritwave_core"
    assert second["storage_bits"] == generate("no_engine")[1]["storage_bits"]
    assert all(Path(file).name.startswith("left_tritwave_") for file in second["verilog"])
    assert "toplevel: left_tritwave_core" in (tmp_path / "out/tritwave.core").read_text()
    # A module that is defined twice, missing, or taken from the other core raises a warning.
    lint = ["verilator", "--lint-only", "-Wall", "-Wno-MULTITOP"]
    assert "%Warning" not in get_verilator_toolchain().run(
        [*lint, *first["verilog"], *second["verilog"]], tmp_path
    )
    assert not re.search(
        r"^  tritwave_", "".join(Path(f).read_text() for f in second["verilog"]), re.M
    )


def test_sdc_constrains_every_path_and_crossing(generate, data, program, tmp_path):
    out, report = generate("no_engine")
    for kind in (kinds := ("SEQ", "INVBUF", "SIMPLE")):
        (library,) = (data / "asap7").glob(f"*_{kind}_*")
        (tmp_path / kind).write_bytes(gzip.decompress(library.read_bytes()))
    (tmp_path / "all.v").write_text("".join(Path(name).read_text() for name in report["verilog"]))
    (tmp_path / "latch.v").write_text(
        "module \\$_DLATCH_N_ (input E, D, output Q); "
        "DLLx1_ASAP7_75t_R latch (.CLK(E), .D(D), .Q(Q)); endmodule"
    )
    run_yosys(
        tmp_path,
        "read_verilog all.v",
        f"synth -flatten -noabc -top {TOP}",
        "dfflibmap -liberty SEQ",
        "techmap -map latch.v",
        "abc -liberty INVBUF -liberty SIMPLE -script +strash;map",
        "hilomap -hicell TIEHIx1_ASAP7_75t_R H -locell TIELOx1_ASAP7_75t_R L",
        "splitnets",
        "opt_clean -purge",
        "write_verilog -noattr -simple-lhs netlist.v",
    )
    crossings = [
        ("clk", "sensor_clk"),
        ("sensor_clk", "clk"),
        ("clk", "bus_clk"),
        ("bus_clk", "clk"),
    ]
    commands = [*(f"read_liberty {kind}" for kind in kinds), "read_verilog netlist.v"]
    commands += [f"link_design {TOP}", "set_cmd_units -time ns", "puts CONSTRAINTS"]
    commands += [f"read_sdc {{{out}/tritwave.sdc}}", "check_setup -no_clock -no_input_delay"]
    commands += ["check_setup -no_output_delay -multiple_clock -loops"]
    commands += ["report_checks -from [get_clocks clk] -to [get_ports {bus_* export_* irq}]"]
    commands += [f"report_checks -from [get_clocks {a}] -to [get_clocks {b}]" for a, b in crossings]
    (tmp_path / "commands").write_text("\n".join([*commands, "exit"]))
    log = run_tool([program("sta"), "-no_splash", "commands"], tmp_path).split("CONSTRAINTS")[1]
    # The bus's pins are on its own clock alone, and every crossing has a limit that is met.
    assert log.split()[:3] == ["No", "paths", "found."] and log.count("No paths") == 1, log
    assert not re.search("Warning|Error|VIOLATED", log), log
    assert log.count("max_delay") == log.count("slack")
    assert len(re.findall(r"20.00 +max_delay", log)) >= 2


def test_output_is_reproducible(generate, tmp_path):
    out, report = generate("no_engine")
    again = [sys.executable, "-c", "import tritwave.cli as c; c.main()", *report["arguments"]]
    run_tool([*again, tmp_path], Path())
    assert sorted(report["files"]) == sorted(map(str, out.iterdir()))
    assert all(file.read_bytes() == (tmp_path / file.name).read_bytes() for file in out.iterdir())
    assert report["verilog"] == [name for name in report["files"] if name.endswith(".v")]
    assert (report["top"], report["multipliers"]) == (TOP, 0)


def test_class_names_are_escaped_in_c(generate, simulated_clip, program, tmp_path):
    out, _ = generate("no_engine")
    (tmp_path / "names.c").write_text(
        '#include <stdio.h>\n#include "tritwave.h"\nint main(void) { for (int i = 0; i < 5; i++)\n'
        '{ printf("%s|", tritwave_network.class_names[i]); } }\n'
    )
    run_tool([program("gcc"), *STRICT, f"-I{out}", "names.c", *out.glob("*.c")], tmp_path)
    printed = subprocess.check_output(tmp_path / "a.out").decode()
    assert printed.split("|")[:-1] == list(simulated_clip.network.classes)


def test_register_docs_list_every_field(generate, cores):
    text = (generate("apb")[0] / "registers.md").read_text()
    for name, register in registers(cores["apb"]).items():
        if not re.search(r"_[1-9]", name):
            section = text.rsplit(f"` at {register.address:#05x}", 1)[1].split("\n#")[0]
            assert all(f"| `{field}` |" in section for field, _ in register.layout)


def test_frames_can_be_timed_by_the_rtc(generate, tmp_path):
    assert main([*generate("no_engine")[1]["arguments"], str(tmp_path), "--rtc-hz=16384"]) == 0
    text = (tmp_path / "tritwave_network.c").read_text()
    assert f"{1 << 31 | 546:#010x}" in text and f"{15 << 16 | 2:#010x}" in text  # 546 and 2/15


def test_only_an_explicit_network_must_fit(cores, tmp_path, capsys):
    (config := tmp_path / "small.toml").write_text(format_config(cores["no_engine"]))
    arguments = ["generate", "--config", str(config), "--out", str(out := tmp_path / "out")]
    assert main([*arguments, "--network", "gesture"]) == 2 and not out.exists()
    assert "does not fit" in capsys.readouterr().err
    assert main(arguments) == 0 and "No network in C" in capsys.readouterr().err
    assert load_config(out / "config.toml") == cores["no_engine"]
    assert not (out / "tritwave_network.c").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--clock-hz", "0"], "--clock-hz must be"),
        (["--clock-hz", "32768"], "sensor_hz must be"),
        (["--clock-hz", "1000000", "--fps", "600000"], "too slow for 600000 fps"),
        (["--rtc-hz", "20000000"], "--rtc-hz must be"),
        (["--rtc-hz", "32"], "too slow for 30 fps"),
        (["--sensor", "5000x10"], "--sensor must be"),
        (["--config", "tiny", "--network", "gesture"], "does not fit"),
        (["--out", __file__], "not a directory"),
        *(
            ([f"--prefix={prefix}"], "prefix must start with a letter")
            for prefix in ("2nd", "a-b", "../a", "a__b", "a\n", "é", "a" * 33)
        ),
    ],
)
def test_invalid_options_are_rejected(options, message, tmp_path, capsys):
    assert main(["generate", "--out", str(tmp_path), *options]) == 2
    assert re.search(message, capsys.readouterr().err) and not any(tmp_path.iterdir())


def test_manual_names_every_field_and_its_c_compiles(generate, program, tmp_path):
    pages = "integration", "architecture", "audio-ports", "detection-head"
    manual = "".join((Path(__file__).parents[3] / f"docs/{page}.md").read_text() for page in pages)
    flags = dict(registers(Config())["pending"].layout)
    assert not [name for name in (*vars(Config()), *flags) if f"`{name}`" not in manual]
    (tmp_path / "example.c").write_text(re.search("```c\n(.*?)```", manual, re.S)[1])
    run_tool([program("gcc"), *STRICT, f"-I{generate('apb')[0]}", "-c", "example.c"], tmp_path)
