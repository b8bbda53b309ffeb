"""The constants that the harness, the launcher and the cocotb tests share."""

from typing import NamedTuple

HARNESS = "harness"  # the module name
BLOCK_WORDS = 256
GAP_SHIFT = 25  # an event word's bits from here up count the idle cycles before the event
# The environment variable with the file descriptor to which a test may write progress lines.
PROGRESS_FD_VARIABLE = "TRITWAVE_PROGRESS_FD"


class PortFeeder(NamedTuple):
    """A word feeder on the sensor clock. The harness has it if the core has the member `port`."""

    port: str
    connector_name: str  # MODULE:FUNCTION in `tritwave_tb`, with the parameters of `connect_stream`
    has_pins: bool = False  # whether the port's pins also pass through the harness
    is_on_clk: bool = False  # the port is on the main clock instead


# By the prefix of the feeder's pins.
PORT_FEEDERS = {
    "event_words": PortFeeder("stream", "simulators.event_ports:connect_stream"),
    "dvs128_words": PortFeeder("dvs128", "simulators.event_ports:connect_dvs128", has_pins=True),
    "evt2_words": PortFeeder("evt2", "simulators.event_ports:connect_evt2"),
    "i2s_words": PortFeeder("i2s", "bfm.microphones:connect_i2s", has_pins=True, is_on_clk=True),
    "pdm_words": PortFeeder("pdm", "bfm.microphones:connect_pdm", has_pins=True, is_on_clk=True),
}
