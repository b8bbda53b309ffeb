"""The idle values of the core's input pins."""

from tritwave_hw.config import Config


def find_idle_values(config: Config) -> dict[str, int]:
    """Return each input's value, by its Verilog name. Only this call imports the RTL."""
    from tritwave_hw.core import signature
    from tritwave_hw.rtl.cells.shared import iterate_ports

    pins = iterate_ports(signature(config).create())
    return {name: pin.init for name, is_input, pin in pins if is_input}
