"""The core inside an Amaranth design: a lamp that a wave of the left hand lights."""

from pathlib import Path

from amaranth import Module
from amaranth.lib import wiring

import tritwave

NETWORK = tritwave.load_network(Path(__file__).with_name("waves.safetensors"))
ARRAY = tritwave.Config(units=2, slices=1, slice_channels=8, ports=("dvs128",), trace=False)
CONFIG = tritwave.fit(NETWORK, ARRAY)


class Lamp(wiring.Component):
    def __init__(self):
        self.core = tritwave.Core(CONFIG)
        pins = self.core.signature.members
        forwarded = {name: pins[name] for name in ("bus", "dvs128", "irq")}
        super().__init__({**forwarded, "light": wiring.Out(1)})

    def elaborate(self, platform):
        m, core = Module(), self.core
        m.submodules.core = core
        wiring.connect(m, wiring.flipped(self.bus), core.bus)
        wiring.connect(m, wiring.flipped(self.dvs128), core.dvs128)
        waved = core.gesture == NETWORK.classes.index("left_hand_wave")
        m.d.comb += [self.irq.eq(core.irq), self.light.eq(core.gesture_valid & waved)]
        return m
