"""The core on a ULX3S board: it loads its network from a ROM, and uses the USB serial port."""

from amaranth import Cat, DomainRenamer, Module, Mux, ResetSignal, Signal
from amaranth.lib import wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from protocol import NO_GESTURE, TICK, VOTES

from tritwave_hw.board.reset import add_reset_domain
from tritwave_hw.board.uart import Receiver, Transmitter
from tritwave_hw.compiler import Program
from tritwave_hw.core import signature
from tritwave_hw.driver import Mode, setting_words
from tritwave_hw.host.apb import Manager
from tritwave_hw.host.register_map import ADDRESS_BITS, registers
from tritwave_hw.verilog import core_instance
from tritwave_sw.frames import View

CLOCK_HZ = 25_000_000


class Board(wiring.Component):
    """The top level. It resets at power-up, and while the button on `rst` is pressed.

    rx            : In(1)   Serial input: events and ticks.
    tx            : Out(1)  Serial output: one response per tick.
    led           : Out(8)  The latest response.
    esp32_pullups : In(2)   Unused. The pin constraints put pull-ups on these pins of the ESP32.
    """

    def __init__(self, program: Program, bit_cycles: int) -> None:
        self._host = Host(program, bit_cycles)
        super().__init__({"rx": In(1), "tx": Out(1), "led": Out(8), "esp32_pullups": In(2)})

    def elaborate(self, platform: object) -> Module:
        m, host = Module(), self._host
        add_reset_domain(m, "running", ResetSignal())
        m.submodules.host = DomainRenamer("running")(host)
        m.d.comb += [
            host.rx.eq(self.rx),
            self.tx.eq(host.tx),
            self.led.eq(host.response),
        ]
        return m


class Host(wiring.Component):
    """The core, and a state machine that drives its bus instead of a processor.

    rx       : In(1)   Serial input.
    tx       : Out(1)  Serial output.
    response : Out(8)  The latest byte sent on `tx`.
    """

    def __init__(self, program: Program, bit_cycles: int) -> None:
        self._program, self._bit_cycles = program, bit_cycles
        self._registers = registers(program.config)
        super().__init__({"rx": In(1), "tx": Out(1), "response": Out(8)})

    def elaborate(self, platform: object) -> Module:
        m, core = Module(), signature(self._program.config).create(path=("core",))
        m.submodules.core = core_instance(core)
        m.submodules.manager = manager = Manager(ADDRESS_BITS)
        m.submodules.receiver = receiver = Receiver(self._bit_cycles)
        m.submodules.transmitter = transmitter = Transmitter(self._bit_cycles)
        wiring.connect(m, manager.bus, core.bus)
        m.d.comb += [
            receiver.pin.eq(self.rx),
            self.tx.eq(transmitter.pin),
            transmitter.byte.eq(Mux(core.gesture_valid, core.gesture, NO_GESTURE)),
        ]
        self._add_event_decoder(m, receiver, core.stream)

        bus, command, status = manager.access, self._registers["command"], self._registers["status"]
        flags = status.layout(bus.read_data)
        with m.FSM():
            self._add_boot_states(m, bus, next_state="IDLE")
            with m.State("IDLE"), m.If(receiver.valid & (receiver.byte == TICK)):
                m.next = "TICK"
            with m.State("TICK"):
                m.d.comb += [bus.valid.eq(1), bus.write.eq(1), bus.address.eq(command.address)]
                m.d.comb += bus.data.eq(command.pack({"tick": 1}))
                with m.If(bus.done):
                    m.next = "WAIT"
            with m.State("WAIT"):
                m.d.comb += [bus.valid.eq(1), bus.address.eq(status.address)]
                with m.If(bus.done & ~flags.busy & ~flags.tick_waiting):
                    m.d.comb += transmitter.valid.eq(1)
                    m.d.sync += self.response.eq(transmitter.byte)
                    m.next = "IDLE"
        return m

    def _add_boot_states(self, m: Module, bus: wiring.PureInterface, next_state: str) -> None:
        """Write the ROM's words: the image, the settings and `control.run`."""
        config, front_end = self._program.config, self._program.network.input
        image = self._program.image.tolist()
        register_words = setting_words(
            config, front_end, View(front_end.width, front_end.height), Mode(votes=VOTES)
        )
        register_words["control"] = self._registers["control"].pack({"run": 1})
        words = [*image, *register_words.values()]
        m.submodules.rom = rom = Memory(shape=32, depth=len(words), init=words)
        read = rom.read_port()
        with m.State("FETCH"):
            m.next = "WRITE"
        with m.State("WRITE"):
            m.d.comb += [bus.valid.eq(1), bus.write.eq(1), bus.data.eq(read.data)]
            m.d.comb += bus.address.eq(self._registers["image"].address)
            for index, name in enumerate(register_words, len(image)):
                with m.If(read.addr == index):
                    m.d.comb += bus.address.eq(self._registers[name].address)
            with m.If(bus.done & (read.addr == len(words) - 1)):
                m.next = next_state
            with m.Elif(bus.done):
                m.d.sync += read.addr.eq(read.addr + 1)
                m.next = "FETCH"

    def _add_event_decoder(
        self, m: Module, receiver: Receiver, stream: wiring.PureInterface
    ) -> None:
        on, x, y, has_x = Signal(), Signal(12), Signal(12), Signal()
        m.d.comb += stream.tdata.eq(Cat(x, y, on))
        with m.If(stream.tready):
            m.d.sync += stream.tvalid.eq(0)
        with m.If(receiver.valid & receiver.byte[7]):
            m.d.sync += [on.eq(receiver.byte[0]), has_x.eq(0)]
        with m.Elif(receiver.valid & has_x):
            m.d.sync += [y.eq(receiver.byte), has_x.eq(0), stream.tvalid.eq(1)]
        with m.Elif(receiver.valid):
            m.d.sync += [x.eq(receiver.byte), has_x.eq(1)]
