"""The switched power domain: the `Pipeline`, except its components that are `always_on`.

A component whose state must survive from one inference to the next sets the attribute `always_on`.
It must be idle while all its inputs are zero, and only its direct parent may drive them.
"""

from amaranth import DomainRenamer, Fragment, Module, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import Config
from ..cells.power import Isolation
from ..cells.shared import iterate_ports
from ..domains import ACTIVE
from ..pipeline import Pipeline
from .insertion import disconnect_inputs, get_component, insert_logic
from .power_controller import PowerController

SWITCHED, ALWAYS_ON = "engine", "always_on"  # the values of the Verilog attribute `power_domain`
_ALWAYS_ON_OUTPUTS = ("counts",)  # of `Pipeline`: wires from components that are `always_on`


def get_power_domain(component: object) -> str | None:
    """Return the power domain of `component`, or `None` if it is that of its parent."""
    if getattr(component, "always_on", False):
        return ALWAYS_ON
    return SWITCHED if isinstance(component, Pipeline) else None


class PowerGatedPipeline(wiring.Component):
    """A `Pipeline` that is powered for each tensor. The tensor stays locked until it is on.

    Call `complete_domain` after elaboration. The ports are those of `Pipeline`, and:

    keep_on   : In(1)   Requests power, which `store` needs. `busy` is high until it is on.
    isolate, resetting, switching : Out(1)  As in `PowerController`, whose domain is `ACTIVE`.
    """

    def __init__(self, config: Config) -> None:
        self._pipeline, self._controller = Pipeline(config), PowerController()
        outputs = dict.fromkeys(("isolate", "resetting", "switching"), Out(1))
        super().__init__({**self._pipeline.signature.members, "keep_on": In(1), **outputs})

    def elaborate(self, platform: object) -> Module:
        m, pipeline, controller, tensor = Module(), self._pipeline, self._controller, self.tensor
        m.submodules.domain = pipeline
        m.submodules.controller = DomainRenamer(ACTIVE)(controller)
        isolated = self._isolate_outputs(m)

        # The start and the decision to skip wait for power, and then replay in successive cycles.
        pending, started, skip = Signal(), Signal(), Signal()
        m.d[ACTIVE] += started.eq(tensor.valid & self.enable)
        m.d[ACTIVE] += pending.eq(tensor.valid & self.enable | pending & ~controller.ready)
        with m.If(started):
            m.d[ACTIVE] += skip.eq(self.skip)
        m.d.comb += [
            controller.request.eq(self.keep_on | pending | isolated["busy"]),
            pipeline.tensor.valid.eq(pending & controller.ready),
            pipeline.skip.eq(skip),
            tensor.ready.eq(~(pending | isolated["busy"])),
            tensor.locked.eq(pending | isolated["tensor_locked"]),
            self.skipped.eq(started & self.skip),
            self.busy.eq(pending | isolated["busy"] | self.keep_on & ~controller.ready),
            self.isolate.eq(controller.isolate),
            self.resetting.eq(controller.resetting),
            self.switching.eq(controller.switching),
        ]
        return m

    def _isolate_outputs(self, m: Module) -> dict[str, Signal]:
        """Forward all ports of the pipeline, and return its isolated outputs by name."""
        ports = {name: value for name, _, value in iterate_ports(self)}
        sources, isolated = [], {}
        for name, is_input, value in iterate_ports(self._pipeline):
            if is_input:
                m.d.comb += value.eq(ports[name])
            elif name in _ALWAYS_ON_OUTPUTS:
                m.d.comb += ports[name].eq(value)
            else:
                sources.append(value)
                isolated[name] = Signal.like(value, name=f"isolated_{name}")
                m.d.comb += ports[name].eq(isolated[name])
        m.submodules.isolation, statements = Isolation.create_between(
            self._controller.isolate, sources, list(isolated.values())
        )
        m.d.comb += statements
        return isolated

    def complete_domain(self, root: Fragment, platform: object) -> None:
        """Below `root`, reset the switched domain and isolate its `always_on` components."""

        def isolate_inputs(
            parent: Fragment, child: Fragment, name: str
        ) -> wiring.PureInterface | None:
            if get_power_domain(component := get_component(child)) != ALWAYS_ON:
                return None
            port = wiring.Signature({"isolate": In(1)}).create(path=(name,))
            inputs = {
                f"{name}_switched_{pin}": value
                for pin, is_input, value in iterate_ports(component)
                if is_input
            }
            sources = disconnect_inputs(parent, inputs)
            cell, statements = Isolation.create_between(port.isolate, sources, [*inputs.values()])
            parent.add_subfragment(Fragment.get(cell, platform), f"{name}_isolation")
            parent.add_statements("comb", statements)
            return port

        (wrapper,) = (each for each, _, _ in root.subfragments if get_component(each) is self)
        for index, (domain, name, location) in enumerate(wrapper.subfragments):
            if get_component(domain) is self._pipeline:
                for port in insert_logic(domain, platform, "power", isolate_inputs):
                    wrapper.add_statements("comb", port.isolate.eq(self._controller.isolate))
                domain = _SwitchedResetInserter(self._controller.reset)(domain)
                wrapper.subfragments[index] = domain, name, location


class _SwitchedResetInserter(ResetInserter):
    """Adds a reset to all clock domains, except in the components that are `always_on`."""

    def __init__(self, reset: Value) -> None:
        super().__init__({})
        self._reset = reset

    def on_fragment(self, fragment: Fragment) -> Fragment:
        if get_power_domain(get_component(fragment)) == ALWAYS_ON:
            return fragment
        self.controls.update(dict.fromkeys(fragment.statements.keys() - {"comb"}, self._reset))
        return super().on_fragment(fragment)
