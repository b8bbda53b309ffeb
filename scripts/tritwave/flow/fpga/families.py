"""The FPGA families and parts: their Yosys commands, resources and nextpnr options."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Part:
    name: str
    family: str
    options: tuple[str, ...]  # nextpnr's, which select the part
    capacity: Mapping[str, int]


@dataclass(frozen=True)
class Toolchain:
    """The nextpnr build and the bitstream packer of a family."""

    constraint_option: str
    unconstrained_option: str
    output_option: str  # writes the input of `packer`
    packer: tuple[str, ...]  # a program and its options
    logic_resource: str  # the resource that nextpnr counts exactly
    logic_cell_type: str  # its name in nextpnr's report


@dataclass(frozen=True)
class Family:
    synthesis_commands: tuple[str, ...]
    cell_sizes: Mapping[str, Mapping[str, int]]  # by resource and by pattern of a cell type
    toolchain: Toolchain | None = None
    clock_mhz: int = 0  # the target of place and route
    parts: list[Part] = field(default_factory=list)  # from the smallest
    max_lut_utilisation: float = 1  # above it, the next part is selected


def describe_ecp5(size: int, grade: int) -> Part:
    """Return the LFE5U of `size` thousand LUTs in the speed grade `grade`."""
    luts, rams, multipliers = {25: (24_288, 56, 28), 45: (43_848, 108, 72), 85: (83_640, 208, 156)}[
        size
    ]
    return Part(
        f"LFE5U-{size}F-{grade}",
        "ecp5",
        (f"--{size}k", "--package", "CABGA381", "--speed", str(grade)),
        dict(luts=luts, flip_flops=luts, block_rams=rams, multiplier_blocks=multipliers),
    )


UP5K = Part(
    "iCE40UP5K-SG48",
    "ice40",
    ("--up5k", "--package", "sg48"),
    dict(logic_cells=5280, block_rams=30, single_port_rams=4, multiplier_blocks=8),
)

# A RAM's read data is undefined for a word that is being written, so it needs no bypass logic:
# hence `-no-rw-check`.
FAMILIES = {
    "ecp5": Family(
        # ABC assumes no delay in a multiplier block, and half the real routing delay.
        ("scratchpad -set abc9.W 800", "synth_ecp5 -nowidelut -no-rw-check -nodsp"),
        {
            "luts": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
            "flip_flops": {"TRELLIS_FF": 1},
            "block_rams": {"P?DP(W)?16KD": 1},
            "multiplier_blocks": {"MULT18X18D": 1},
        },
        Toolchain(
            "--lpf",
            "--lpf-allow-unconstrained",
            "--textcfg",
            ("ecppack", "--compress"),
            "luts",
            "TRELLIS_COMB",
        ),
        clock_mhz=40,
        parts=[describe_ecp5(size, 8) for size in (25, 45, 85)],
        max_lut_utilisation=0.9,
    ),
    "ice40": Family(
        # No multiplier blocks, because nextpnr does not time the paths through them.
        ("synth_ice40 -device u -no-rw-check",),
        {
            "luts": {"SB_LUT4": 1},
            "flip_flops": {"SB_DFF.*": 1},
            "block_rams": {"SB_RAM40_4K.*": 1},
            "single_port_rams": {"SB_SPRAM256KA": 1},
            "multiplier_blocks": {"SB_MAC16": 1},
        },
        Toolchain(
            "--pcf",
            "--pcf-allow-unconstrained",
            "--asc",
            ("icepack",),
            "logic_cells",
            "ICESTORM_LC",
        ),
        clock_mhz=12,
        parts=[UP5K],
    ),
    "xilinx": Family(
        ("synth_xilinx -flatten -nowidelut",),
        {
            "luts": {r"LUT\d|INV|SRL.*": 1, "RAM(32|64)M|RAM128X1D": 4, "RAM(32|64)X1D": 2},
            "flip_flops": {"FD.E": 1},
            "block_rams": {"RAMB18E1": 1, "RAMB36E1": 2},
            "multiplier_blocks": {"DSP48E1": 1},
        },
    ),
}
