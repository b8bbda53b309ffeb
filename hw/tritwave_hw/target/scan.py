"""The DVS132S's read-out protocol: constants, timing and address code tables."""

from math import ceil
from typing import Protocol

from tritwave_sw.errors import InputError

SENSOR_SIZE = 132, 104  # image width and height. The chip's Y axis is horizontal.
GROUP_COUNTS = {"y": SENSOR_SIZE[0] // 2, "x": SENSOR_SIZE[1] // 2}
CONTINUE_CODE = 0x00
END_CODES = {"y": 0xB8, "x": 0xB2}
MAX_SCAN_CLOCKS = 255  # a scan without an end code times out after this many clock pulses
STEP_NS = 20  # minimum pulse width. XYDATA is sampled two steps after a clock's rising edge.

type CodeTables = dict[str, tuple[int, ...]]  # by axis, the XYDATA code of each pixel group

# Every known code of the sensor has four bits set. The order here is arbitrary.
_FOUR_OF_EIGHT_CODES = tuple(
    code for code in range(256) if code.bit_count() == 4 and code not in END_CODES.values()
)
SIMULATION_CODES: CodeTables = {
    "y": _FOUR_OF_EIGHT_CODES[: GROUP_COUNTS["y"]],
    "x": _FOUR_OF_EIGHT_CODES[-GROUP_COUNTS["x"] :],
}


class ScanParameters(Protocol):
    """The fields of a `Config` that the read-out depends on."""

    @property
    def sensor_hz(self) -> int: ...
    @property
    def scan_period_us(self) -> int: ...
    @property
    def scan_restart_us(self) -> int: ...
    @property
    def scan_y_codes(self) -> tuple[int, ...] | None: ...
    @property
    def scan_x_codes(self) -> tuple[int, ...] | None: ...
    @property
    def scan_pixels(self) -> tuple[int, ...]: ...


class ScanTiming:
    """The read-out's durations, in cycles of the sensor ports' clock."""

    def __init__(self, config: ScanParameters) -> None:
        self.step_cycles = ceil(STEP_NS * config.sensor_hz / 10**9)
        self.restart_cycles = ceil(config.scan_restart_us * config.sensor_hz / 10**6)
        self.period_cycles = ceil(config.scan_period_us * config.sensor_hz / 10**6)


def get_code_tables(config: ScanParameters, *, simulation: bool) -> CodeTables:
    """Return the tables of `config`. An unset one is an `InputError`, except for `simulation`."""
    tables = _get_configured_tables(config)
    missing_axes = [axis for axis in GROUP_COUNTS if axis not in tables]
    if missing_axes and not simulation:
        fields = (f"scan_{axis}_codes ({GROUP_COUNTS[axis]} bytes)" for axis in missing_axes)
        raise InputError(
            f"the dvs132s port needs the sensor's address code table, which has no default: set "
            f"{' and '.join(fields)} in the configuration"
        )
    return SIMULATION_CODES | tables


def validate_scan_config(config: ScanParameters) -> None:
    """Raise `InputError` for invalid `scan_*` fields. The code tables may be unset."""
    for axis, codes in _get_configured_tables(config).items():
        valid_codes = set(codes) & set(range(256)) - {CONTINUE_CODE, END_CODES[axis]}
        if not len(valid_codes) == len(codes) == GROUP_COUNTS[axis]:
            raise InputError(
                f"scan_{axis}_codes must be {GROUP_COUNTS[axis]} different bytes, "
                f"without 0 and {END_CODES[axis]:#x}"
            )
    if sorted(config.scan_pixels) != [0, 1, 2, 3]:
        raise InputError(
            f"scan_pixels must be a permutation of 0, 1, 2, 3, not {list(config.scan_pixels)}"
        )
    # A clock pulse and its response take three steps, and each event one more.
    timing, step_count = ScanTiming(config), 3 * GROUP_COUNTS["y"] + 7 * GROUP_COUNTS["x"] + 20
    required_cycles = timing.restart_cycles + timing.step_cycles * step_count
    if 0 < timing.period_cycles < required_cycles:
        raise InputError(
            f"a DVS132S read-out with one full row takes {required_cycles} cycles, but at "
            f"sensor_hz = {config.sensor_hz} its period is {timing.period_cycles} cycles: "
            "raise sensor_hz or scan_period_us"
        )


def _get_configured_tables(config: ScanParameters) -> CodeTables:
    tables = {"y": config.scan_y_codes, "x": config.scan_x_codes}
    return {axis: codes for axis, codes in tables.items() if codes is not None}
