"""The top level of the main clock domain: registers, front end, engine and head."""

from functools import partial, reduce

from amaranth import Cat, Const, DomainRenamer, Fragment, Module, ResetInserter, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ..config import Config
from ..host.register_file import RegisterFile
from ..host.register_map import ADDRESS_BITS
from ..target.records import WORD_BITS
from . import register_glue
from .blocks import get_frontend_class, get_head_class
from .clock_tree import add_block_gates, get_root_enable
from .domains import ACTIVE, ENGINE, LOAD, MAIN, STORE
from .engine.engine import get_trace_signature
from .engine.loader import Loader
from .frontends.interface import FrontEnd, NetworkInput
from .heads.interface import Head
from .heads.scores import get_ranked_score_layout
from .lib.bits import add_wire
from .lib.layouts import get_access_signature
from .memory_port import BYTE_ADDRESS_BITS, add_arbiter, connect_memory_port
from .pipeline import Pipeline
from .signoff.dft import open_clock_gates
from .signoff.mbist import MemoryTest, insert_collars
from .signoff.power_gating import PowerGatedPipeline


def get_output_pins(config: Config) -> dict[str, wiring.Member]:
    """Return the core's pins that the blocks on the main clock drive, with their handshakes."""
    members = {"irq": Out(1), **get_frontend_class(config).get_output_pins(config)}
    if config.engine:
        members |= get_head_class(config).get_output_pins(config)
    if config.engine and config.trace:
        score = {name: Out(field.shape) for name, field in get_ranked_score_layout(config)}
        members |= {
            "trace": Out(get_trace_signature(config)),
            "score": Out(wiring.Signature(score)),
        }
    return members


class TopLevel(wiring.Component):
    """Instantiates and connects the blocks on the main clock, and gates their clocks.

    access : In(access)   Register transfers from the bus subordinate.
    events : In(stream)   The output of the front end's source.
    rtc    : In(1)        The asynchronous real-time clock pin.
    export : Out(access)  Writes to system memory. Only with `config.export`.
    wake   : Out(1)       Asynchronous clock enable of the domain `sync`.

    The other ports are the pins of `get_output_pins`.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self._registers = RegisterFile(config)
        self._frontend = get_frontend_class(config)(config)
        self._gated_pipeline = None
        if config.engine and config.power_gating:
            self._gated_pipeline = PowerGatedPipeline(config)
        self._memory_test = None
        if config.memory_test:
            self._memory_test = MemoryTest(self._gated_pipeline and self._gated_pipeline.isolate)
        members = {
            "access": In(get_access_signature(ADDRESS_BITS)),
            "events": In(stream.Signature(self._frontend.EVENT_LAYOUT)),
            "rtc": In(1),
            "wake": Out(1),
        }
        if config.export:
            members["export"] = Out(get_access_signature(BYTE_ADDRESS_BITS))
        super().__init__(members | get_output_pins(config))

    def elaborate(self, platform: object) -> Fragment:
        m, config, registers, frontend = Module(), self._config, self._registers, self._frontend
        m.submodules.registers = DomainRenamer(ACTIVE)(registers)
        wiring.connect(m, wiring.flipped(self.access), registers.access)
        busy, settings_valid = Signal(), Signal()
        run = register_glue.bind_run_control(m, registers, busy, settings_valid)
        interrupt_update = register_glue.bind_interrupt(m, registers, self.access, self.irq)
        self._add_frontend(m, run)

        enables, head_ports = frontend.get_clock_enables(), []
        engine_busy, head_busy, network_valid = Signal(), Signal(), Signal()
        if config.engine:
            pipeline, head = self._add_engine(m, run)
            head_ports = head.get_memory_ports()
            enables |= head.get_clock_enables()
            enables[LOAD] = pipeline.loading
            enables[STORE] = self._add_loader(m, run, pipeline, head, network_valid)
            m.d.comb += [engine_busy.eq(pipeline.busy), head_busy.eq(head.busy)]
        else:
            parameter_registers = get_head_class(config).get_parameter_registers(config)
            register_glue.disable_loader(m, registers, parameter_registers)
            m.d.comb += frontend.tensor.ready.eq(1)

        if config.export:
            memory = reduce(partial(add_arbiter, m, ACTIVE), head_ports, frontend.memory)
            connect_memory_port(m, memory, self.export)

        testing, switching = self._connect_signoff_blocks(m, run, head_busy)
        infer = registers.settings_mode.value.infer
        tensor_in_use = add_wire(
            m, "tensor_in_use", frontend.tensor.valid | engine_busy | frontend.busy
        )
        active_requests = Cat(self.access.valid, busy, frontend.active_enable, interrupt_update)
        enables[ACTIVE] = add_wire(m, "active_enable", Cat(active_requests, switching).any())
        enables[ENGINE] = add_wire(m, "engine_enable", tensor_in_use | run.start)
        m.d.comb += [
            busy.eq(tensor_in_use | head_busy | testing),
            settings_valid.eq(frontend.settings_valid & (network_valid | ~infer)),
            self.wake.eq(get_root_enable(frontend.wake, enables)),
        ]
        fragment = Fragment.get(add_block_gates(m, platform, config, enables), platform)
        self._insert_signoff_logic(fragment, platform)
        return fragment

    def _connect_signoff_blocks(
        self, m: Module, run: register_glue.RunControl, head_busy: Value
    ) -> tuple[Value, Value]:
        """Return whether the memory test is running, and whether power is being switched."""
        test, pipeline = self._memory_test, self._gated_pipeline
        if test:
            register = self._registers.memory_test
            m.d.comb += [
                register.write_protect.eq(run.write_protect),
                register.hw_write_data.passed.eq(test.passed & ~test.running),
                test.start.eq(register.written & register.sw_write_data.start),
            ]
        if pipeline:
            m.d.comb += pipeline.keep_on.eq(~run.running | head_busy)
        return test.running if test else Const(0), pipeline.switching if pipeline else Const(0)

    def _insert_signoff_logic(self, fragment: Fragment, platform: object) -> None:
        """The collars come first, so that isolation also covers those in the switched domain."""
        clock_requests = []
        if test := self._memory_test:
            test.collars = insert_collars(fragment, platform)
            domain = ACTIVE if ACTIVE in fragment.domains else MAIN
            controller = Fragment.get(DomainRenamer(domain)(test), platform)
            fragment.add_subfragment(controller, "memory_test")
            clock_requests.append(test.running)
        if pipeline := self._gated_pipeline:
            pipeline.complete_domain(fragment, platform)
            clock_requests.append(pipeline.resetting)
        if clock_requests:
            open_clock_gates(fragment, platform, Cat(clock_requests).any())

    def _add_frontend(self, m: Module, run: register_glue.RunControl) -> None:
        m.submodules.frontend = frontend = self._frontend
        frontend.bind_registers(m, self._registers, run.write_protect)
        wiring.connect(m, wiring.flipped(self.events), frontend.events)
        self._connect_output_pins(m, frontend)
        m.d.comb += [
            frontend.rtc.eq(self.rtc),
            frontend.running.eq(run.running),
            frontend.clear.eq(run.start),
        ]

    def _add_engine(
        self, m: Module, run: register_glue.RunControl
    ) -> tuple[wiring.Component, Head]:
        config, registers, tensor = self._config, self._registers, self._frontend.tensor
        m.submodules.pipeline = pipeline = self._gated_pipeline or Pipeline(config)
        head = get_head_class(config)(config)
        m.submodules.head = DomainRenamer(ACTIVE)(head)
        head.bind_registers(m, registers)
        register_glue.bind_layer_counters(m, registers, pipeline.counts)
        wiring.connect(m, tensor, pipeline.tensor)
        head.bind_frontend(m, self._frontend)
        head.bind_engine(m, pipeline.trace, tensor)
        self._connect_output_pins(m, head)
        m.d.comb += [
            pipeline.enable.eq(registers.settings_mode.value.infer),
            pipeline.clear.eq(run.start),
            pipeline.skip.eq(head.skip),
            head.clear.eq(run.start),
            head.tensor_valid.eq(tensor.valid),
            head.activity.eq(tensor.activity),
            head.skipped.eq(pipeline.skipped),
            head.score.eq(pipeline.score),
        ]
        if config.trace:
            # Both ports are 0 unless valid, so that no pin shows a register that has no reset.
            with m.If(pipeline.trace.valid):
                wiring.connect(m, wiring.flipped(self.trace), pipeline.trace)
            with m.If(head.output_score.valid):
                for name, _ in get_ranked_score_layout(config):
                    m.d.comb += getattr(self.score, name).eq(head.output_score[name])
        return pipeline, head

    def _add_loader(
        self,
        m: Module,
        run: register_glue.RunControl,
        pipeline: wiring.Component,
        head: Head,
        network_valid: Signal,
    ) -> Value:
        """Add the image loader and drive `network_valid`. Return the enable of `STORE`."""
        config, registers, loader = self._config, self._registers, Loader(self._config)
        parameter_registers = get_head_class(config).get_parameter_registers(config)
        invalidate = self._memory_test.start if self._memory_test else Const(0)
        loader_reset = register_glue.bind_loader(
            m, registers, loader, parameter_registers, run.write_protect, invalidate
        )
        m.submodules.loader = ResetInserter({STORE: loader_reset})(loader)
        wiring.connect(m, loader.store, pipeline.store)
        head.bind_loader(m, loader)
        input_shape = loader.input_shape.frames, loader.input_shape.height, loader.input_shape.width
        frontend_row = loader.store_frontend, loader.store.row, loader.store.data[:WORD_BITS]
        network = NetworkInput(loader.loaded, input_shape, loader.polynomial, *frontend_row)
        settings_match = self._frontend.bind_network(m, registers, network)
        m.d.comb += network_valid.eq(loader.loaded & settings_match)
        return add_wire(m, "store_enable", loader.busy | loader_reset)

    def _connect_output_pins(self, m: Module, block: FrontEnd | Head) -> None:
        for name, member in block.get_output_pins(self._config).items():
            pin, driver = getattr(self, name), getattr(block, name)
            if member.is_signature:
                wiring.connect(m, wiring.flipped(pin), driver)
            else:
                m.d.comb += pin.eq(driver)
