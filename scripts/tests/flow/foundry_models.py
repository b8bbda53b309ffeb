"""SG13G2's Verilog models, with their `specify` blocks replaced so that Icarus can run them."""

import re

_SPECIFY = re.compile(r"\bspecify\b.*?\bendspecify\b", re.DOTALL)
_TIMING_CHECK = re.compile(
    r"\$(?:setuphold|recrem) *\(\s*\w+edge (\w+)[^,]*,\s*\w+edge (\w+).*,\s*(\w+),\s*(\w+)\s*\);"
)
# Before the first clock edge, each flip-flop and latch stores a random bit, as at power-up.
# Mapped logic does not mask an X wherever the RTL does, such as in a register without reset.
_POWER_UP = """\
initial begin
  if ($random & 1) force delayed_D = 1; else force delayed_D = 0;
  force delayed_RESET_B = 1;
  force delayed_{clock} = 0;
  #1 force delayed_{clock} = 1;
  #1 force delayed_{clock} = 0;
  #1 release delayed_{clock};
  release delayed_D;
  release delayed_RESET_B;
end
"""


def _replace_specify_block(block):
    """Drive the delayed signals of the timing checks, which Icarus leaves floating.

    Data is delayed after the clock, so that gated clocks without delay cause no hold race.
    """
    pins = {}
    for reference, data, delayed_reference, delayed_data in _TIMING_CHECK.findall(block[0]):
        pins |= {reference: delayed_reference, data: delayed_data}
    clocks = [pin for pin in pins if pin.endswith("CLK")] or [p for p in pins if "GATE" in p]
    text = "".join(
        f"assign {'' if pin in clocks else '#0.1 '}{delayed} = {pin};\n"
        for pin, delayed in pins.items()
    )
    return text + (_POWER_UP.format(clock=clocks[0]) if {"D", "RESET_B"} <= pins.keys() else "")


def read_models(data):
    """Return the models of all cells and macros, whose function is unchanged."""
    text = "".join(path.read_text() for path in sorted(data.glob("sg13g2/*/verilog/*.v")))
    return "`timescale 1ns/10ps\n" + _SPECIFY.sub(_replace_specify_block, text)
