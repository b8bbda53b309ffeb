"""The driver's `Bus` on the pins of a gate-level simulation."""

from collections.abc import Mapping, Sequence

from tritwave_hw.config import Config
from tritwave_hw.driver import Bus
from tritwave_hw.host.spi import MIN_LEVEL_CYCLES
from tritwave_hw.host.spi_bus import SpiBus
from tritwave_hw.target.geometry import ceil_div
from tritwave_sw.errors import ToolError

from .gates import Simulator

TIMEOUT_CYCLES = 4096
_SPI_READ_LEVELS = 128  # of SCK and CS in the frame of one read, rounded up
_CONSTANT_PINS = {
    "apb": {"pstrb": 15},
    "axi4lite": {"wstrb": 15, "bready": 1, "rready": 1},
    "wishbone": {"sel": 15},
}


def _get_level_cycles(config: Config) -> int:
    """Return the cycles of each level of SCK. Five periods cover the longest response."""
    return max(MIN_LEVEL_CYCLES, ceil_div(config.total_classes + 18, 10))


def get_result_cycles(config: Config) -> int:
    """Return an upper bound of the cycles that reading a result takes, which is SPI's."""
    return (
        (max(config.total_classes, 3 * config.boxes) + 1)
        * _SPI_READ_LEVELS
        * _get_level_cycles(config)
    )


def create_bus(simulator: Simulator, config: Config) -> Bus:
    """Return a manager for the host port of a core with `config`."""
    if config.bus != "spi":
        return GateLevelBus(simulator, config.bus)
    level_cycles = _get_level_cycles(config)

    def set_pin(name: str, level: int) -> None:
        simulator[f"bus_{name}"] = level
        simulator.run(level_cycles)

    async def exchange_frame(frame: bytes) -> bytes:
        received = 0
        set_pin("cs_n", 0)
        for index in reversed(range(8 * len(frame))):
            simulator["bus_sdi"] = frame[-1 - index // 8] >> index % 8 & 1
            set_pin("sck", 0)
            received |= simulator["bus_sdo"] << index
            set_pin("sck", 1)
        set_pin("cs_n", 1)
        return received.to_bytes(len(frame))

    return SpiBus(exchange_frame)


class GateLevelBus:
    """A manager of a parallel bus. Each transfer advances `simulator` until it completes."""

    def __init__(self, simulator: Simulator, protocol: str) -> None:
        self._simulator, self._protocol = simulator, protocol
        self._set_pins(_CONSTANT_PINS[protocol])

    async def read(self, address: int) -> int:
        if self._protocol == "wishbone":
            return self._transfer({"adr": address // 4, "we": 0}, ["cyc", "stb"], "ack", "dat_r")
        if self._protocol == "apb":
            request = {"paddr": address, "pwrite": 0}
            return self._transfer(request, ["psel", "penable"], "pready", "prdata")
        return self._transfer({"araddr": address}, ["arvalid"], "arready", "rdata")

    async def write(self, address: int, words: Sequence[int]) -> None:
        for word in words:
            if self._protocol == "wishbone":
                self._transfer({"adr": address // 4, "we": 1, "dat_w": word}, ["cyc", "stb"], "ack")
            elif self._protocol == "apb":
                request = {"paddr": address, "pwrite": 1, "pwdata": word}
                self._transfer(request, ["psel", "penable"], "pready")
            else:
                self._transfer({"awaddr": address, "wdata": word}, ["awvalid", "wvalid"], "wready")

    def _set_pins(self, values: Mapping[str, int]) -> None:
        for pin, value in values.items():
            self._simulator[f"bus_{pin}"] = value

    def _transfer(
        self, request: Mapping[str, int], valid_pins: list[str], ready_pin: str, data_pin: str = ""
    ) -> int:
        """Raise `valid_pins` one per cycle, wait for `ready_pin`, and return `data_pin` or 0."""
        simulator, ready = self._simulator, f"bus_{ready_pin}"
        self._set_pins(request)
        for pin in valid_pins:
            self._set_pins({pin: 1})
            simulator.run()
        wait_cycles = 0
        if not simulator[ready]:
            wait_cycles = simulator.run(TIMEOUT_CYCLES, simulator.get_nodes(ready))
        if wait_cycles == TIMEOUT_CYCLES:
            raise ToolError(f"the mapped netlist held {ready} low for {TIMEOUT_CYCLES} cycles")
        value = simulator[f"bus_{data_pin}"] if data_pin else 0
        simulator.run()
        self._set_pins(dict.fromkeys(valid_pins, 0))
        return value
