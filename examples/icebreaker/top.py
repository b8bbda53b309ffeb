"""The core on an iCEBreaker board. The host loads the network and sends events over USB serial."""

from dataclasses import replace

from amaranth import DomainRenamer, Module, Mux, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFOBuffered
from amaranth.lib.wiring import In, Out
from bridge import Bridge
from protocol import BAUD, CLOCK_HZ

from tritwave.flow.fpga import for_fpga
from tritwave_hw.board.reset import add_reset_domain
from tritwave_hw.board.uart import Receiver, Transmitter
from tritwave_hw.config import PRESETS
from tritwave_hw.core import signature
from tritwave_hw.host.apb import Manager
from tritwave_hw.host.register_map import ADDRESS_BITS
from tritwave_hw.verilog import core_instance

CONFIG = replace(for_fpga(PRESETS["nano"]), ports=("stream",))
FIFO_BYTES = 512  # one block RAM, which covers a stall of 15,000 cycles


class Board(wiring.Component):
    """The top level. It resets at power-up, at a break on `rx`, and while `rst` is low.

    rx          : In(1)   Serial input.
    tx          : Out(1)  Serial output.
    led         : Out(5)  The gesture's class index, or 0 while there is no gesture.
    led_green_n : Out(1)  Low while there is a gesture.
    led_red_n   : Out(1)  Low once a received byte has been dropped.
    """

    rx: In(1)
    tx: Out(1)
    led: Out(5)
    led_green_n: Out(1)
    led_red_n: Out(1)

    def elaborate(self, platform: object) -> Module:
        m, logic, core = Module(), Module(), signature(CONFIG).create(path=("core",))
        logic.submodules.core = core_instance(core)
        logic.submodules.receiver = receiver = Receiver(CLOCK_HZ // BAUD)
        logic.submodules.fifo = fifo = SyncFIFOBuffered(width=8, depth=FIFO_BYTES + 1)
        logic.submodules.bridge = bridge = Bridge()
        logic.submodules.manager = manager = Manager(ADDRESS_BITS)
        logic.submodules.transmitter = transmitter = Transmitter(CLOCK_HZ // BAUD)
        wiring.connect(logic, fifo.r_stream, bridge.commands)
        wiring.connect(logic, bridge.access, manager.access)
        wiring.connect(logic, manager.bus, core.bus)
        overflow = Signal()
        logic.d.sync += overflow.eq(overflow | receiver.valid & ~fifo.w_rdy)
        logic.d.comb += [
            receiver.pin.eq(self.rx),
            fifo.w_en.eq(receiver.valid),
            fifo.w_data.eq(receiver.byte),
            bridge.overflow.eq(overflow),
            core.stream.tvalid.eq(bridge.events.valid),
            core.stream.tdata.eq(bridge.events.payload),
            bridge.events.ready.eq(core.stream.tready),
            transmitter.valid.eq(bridge.replies.valid),
            transmitter.byte.eq(bridge.replies.payload),
            bridge.replies.ready.eq(transmitter.ready),
            self.tx.eq(transmitter.pin),
            self.led.eq(Mux(core.gesture_valid, core.gesture, 0)),
            self.led_green_n.eq(~core.gesture_valid),
            self.led_red_n.eq(~overflow),
        ]
        add_reset_domain(m, "running", ~ResetSignal() | receiver.error)
        m.submodules.logic = DomainRenamer("running")(logic)
        return m
