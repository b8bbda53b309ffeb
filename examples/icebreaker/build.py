"""Build the iCEBreaker's bitstream, for `iceprog build/icebreaker/icebreaker.bit`."""

from argparse import ArgumentParser

from protocol import CLOCK_HZ
from top import CONFIG, Board

from tritwave.flow.fpga.board import BoardProject
from tritwave.flow.fpga.families import UP5K

# `rst` is the active-low user button. `led` is on the break-off PMOD: four green, then the red one.
PINS = {"clk": 35, "rst": 10, "rx": 6, "tx": 9, "led_red_n": 11, "led_green_n": 37}
PINS |= {f"led[{index}]": pin for index, pin in enumerate([27, 25, 23, 21, 26])}
PULLED_UP = ("rst", "rx")
CONSTRAINTS = "".join(
    f"set_io -pullup {'yes' if name in PULLED_UP else 'no'} {name} {pin}\n"
    for name, pin in PINS.items()
)
PROJECT = BoardProject("icebreaker", UP5K, CLOCK_HZ, CONSTRAINTS)

if __name__ == "__main__":
    PROJECT.run_build_command(ArgumentParser(description=__doc__), lambda _: (Board(), CONFIG))
