# amaranth: UnusedElaboratable=no
"""The one-port RAM cell, in Amaranth's simulator and as Verilog."""

import subprocess

import pytest

from tritwave_hw.rtl.cells.ram import OnePortRam, Ram
from tritwave_hw.verilog.writer import to_verilog
from tritwave_hw.verilog.yosys import run_yosys

# write_enable, write_address, write_data, read_enable, read_address; then read_data, or None if
# it is undefined.
CYCLES = [
    ((0b11, 3, 0x1234, 0, 0), None),
    ((0b11, 5, 0xABCD, 0, 0), None),
    ((0b00, 5, 0x0000, 1, 3), 0x1234),
    ((0b00, 5, 0x0000, 0, 5), 0x1234),
    ((0b01, 5, 0x7777, 1, 3), None),
    ((0b00, 0, 0x7777, 0, 3), None),
    ((0b00, 0, 0x0000, 1, 5), 0xAB77),
]
INPUTS = "write_enable", "write_address", "write_data", "read_enable", "read_address"


def create_ram(depth=6):
    return Ram(depth, 16, write="sync", read="sync", lanes=2, ports=1)


def write_verilog(ram, directory):
    (directory / "ram.v").write_text("".join(to_verilog(ram, "ram").values()))


def test_write_corrupts_read_data_until_next_read(simulate):
    ram = create_ram()

    async def bench(ctx):
        for inputs, expected in CYCLES:
            for name, value in zip(INPUTS, inputs, strict=True):
                ctx.set(getattr(ram, name), value)
            await ctx.tick()
            assert ctx.get(ram.read_data) == (expected or inputs[2] ^ 0xFFFF)

    simulate(ram, bench)


def test_verilog_read_data_is_x_after_write(tmp_path):
    write_verilog(ram := create_ram(), tmp_path)
    lines = ["module bench; reg clk = 0; wire [15:0] read_data;"]
    lines += [f"reg [{len(getattr(ram, name)) - 1}:0] {name};" for name in INPUTS]
    lines += ["ram ram(.*, .rst(1'b0)); initial begin"]
    for inputs, _ in CYCLES:
        lines += [f"{name} = {value};" for name, value in zip(INPUTS, inputs, strict=True)]
        lines += ['#1 clk = 1; #1 clk = 0; $display("%h", read_data);']
    (tmp_path / "bench.v").write_text("\n".join([*lines, "end endmodule"]))
    subprocess.run(["iverilog", "-g2012", "bench.v", "ram.v"], cwd=tmp_path, check=True)
    output = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True)
    assert output.split() == [f"{value:04x}" if value else "xxxx" for _, value in CYCLES]


@pytest.mark.parametrize(("depth", "cell"), [(256, "RAM4K"), (16384, "SPRAM")])
def test_ice40_infers_one_ram_and_no_flip_flop(tmp_path, depth, cell):
    write_verilog(create_ram(depth), tmp_path)
    commands = "read_verilog ram.v", "hierarchy -top ram", "proc", "flatten", "opt", "memory -nomap"
    libraries = "-lib +/ice40/brams.txt -lib +/ice40/spram.txt"
    checks = f"select -assert-count 1 t:*ICE40_{cell}*", "select -assert-none t:*dff*"
    run_yosys(tmp_path, *commands, f"memory_libmap {libraries}", "opt", *checks)


def test_one_port_needs_one_domain():
    with pytest.raises(ValueError, match="one domain"):
        Ram(8, 8, write="store", read="load", ports=1)


def test_module_names_identify_port_count():
    name = OnePortRam(64, 32, domain="sync", lanes=4).module_name
    assert OnePortRam.parse_module_name(name) == (64, 32, 4) and not Ram.parse_module_name(name)
