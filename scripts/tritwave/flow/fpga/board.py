"""Building a board's top level, with a core inside it, to a bitstream."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from amaranth.lib import wiring

from tritwave_hw.config import Config
from tritwave_hw.verilog import to_verilog
from tritwave_sw.errors import InputError
from tritwave_sw.support.outputs import OutputFiles
from tritwave_tb.build import core_files

from ...cli.outputs import add_force_option, check_outputs
from . import routing
from .families import Part
from .synthesis import synthesise

_OUTPUTS = OutputFiles("build.py")


@dataclass(frozen=True)
class BoardProject:
    name: str  # of the top module and of the output files
    part: Part
    clock_hz: int
    constraints: str  # the text of the pin constraint file

    def write_verilog(
        self,
        directory: Path,
        top: wiring.Component,
        config: Config,
        outputs: OutputFiles = _OUTPUTS,
    ) -> list[Path]:
        """Write `top`, and return its file and those of the core with `config`."""
        with outputs.write(top_path := directory / f"{self.name}.v") as path:
            path.write_text(to_verilog(top, self.name, initial=True)[top_path.name])
        return [top_path, *core_files(config)]

    def build_bitstream(
        self, directory: Path, files: list[Path], outputs: OutputFiles = _OUTPUTS
    ) -> routing.Routed:
        """Write the bitstream, unless the design does not fit or misses the board's clock."""
        netlist = synthesise(files, self.name, self.part.family)
        routed = routing.route(netlist, self.part, mhz := self.clock_hz / 1e6, self.constraints)
        counts = (f"{count:,} {name.replace('_', ' ')}" for name, count in routed.used.items())
        print(*counts, f"{routed.fmax_mhz:.1f} MHz", sep=", ")
        if routed.fmax_mhz < mhz:
            log_path = routed.directory / routing.LOG_NAME
            raise InputError(f"fmax is below the board's {mhz:g} MHz: see {log_path}")
        with outputs.write(bitstream := directory / f"{self.name}.bit") as path:
            path.write_bytes(routing.pack_bitstream(routed))
        print(bitstream)
        return routed

    def run_build_command(
        self,
        parser: ArgumentParser,
        create_design: Callable[[Namespace], tuple[wiring.Component, Config]],
    ) -> None:
        """Parse the command line, with `--out` and `--force` added, and build the bitstream."""
        parser.add_argument("--out", type=Path, default=Path("build", self.name), metavar="DIR")
        add_force_option(parser)
        parser.set_defaults(command=_OUTPUTS.command)
        args = parser.parse_args()
        try:
            outputs = check_outputs(args, *(args.out / f"{self.name}.{x}" for x in ("v", "bit")))
            files = self.write_verilog(args.out, *create_design(args), outputs)
            self.build_bitstream(args.out, files, outputs)
        except InputError as error:
            parser.exit(2, f"{parser.prog}: {error}\n")
