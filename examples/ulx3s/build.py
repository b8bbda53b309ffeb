"""Build the ULX3S-85F's bitstream, for `openFPGALoader -b ulx3s build/ulx3s/ulx3s.bit`."""

from argparse import ArgumentParser
from dataclasses import replace

from protocol import BAUD
from top import CLOCK_HZ, Board

from tritwave.flow.fpga import for_fpga
from tritwave.flow.fpga.board import BoardProject
from tritwave.flow.fpga.families import describe_ecp5
from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.clock import check_clock
from tritwave_hw.config import PRESETS, Config
from tritwave_sw.network import Network
from tritwave_sw.network_file import load_network

# The ESP32's GPIO0 must not be low. It is at L2 up to board v3.0.x, where F1 is the ESP32's enable,
# and at F1 on v3.1.6 and v3.1.7, where L2 is GPIO22. Two inputs with pull-ups suit every revision.
ESP32_SITES = {"esp32_pullups[0]": "L2", "esp32_pullups[1]": "F1"}
PULL_MODES = {"rst": "DOWN"} | dict.fromkeys(ESP32_SITES, "UP")
SITES = {"clk": "G2", "rst": "R1", "rx": "M1", "tx": "L4"} | ESP32_SITES
SITES |= {
    f"led[{index}]": site
    for index, site in enumerate(["B2", "C2", "C1", "D2", "D1", "E2", "E1", "H3"])
}
CONSTRAINTS = "".join(
    f'LOCATE COMP "{pin}" SITE "{site}";\n'
    f'IOBUF PORT "{pin}" IO_TYPE=LVCMOS33 PULLMODE={PULL_MODES.get(pin, "NONE")};\n'
    for pin, site in SITES.items()
)
PROJECT = BoardProject("ulx3s", describe_ecp5(85, 6), CLOCK_HZ, CONSTRAINTS)


def create_design(
    network: Network, config: Config = PRESETS["compact"], bit_cycles: int = CLOCK_HZ // BAUD
) -> tuple[Board, Config]:
    config = replace(for_fpga(config), ports=("stream",))
    program = compile_network(network, config)
    check_clock(program, CLOCK_HZ, "choose a smaller --network")
    return Board(program, bit_cycles), config


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--network", default="gesture", metavar="NAME|FILE")
    PROJECT.run_build_command(parser, lambda args: create_design(load_network(args.network)))
