"""The logic behind the registers that belong to neither the front end nor the head."""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, wiring

from ..host.register_file import RegisterFile
from .domains import ACTIVE
from .engine.loader import Loader
from .lib.bits import add_wire


class RunControl(NamedTuple):
    running: Value  # `control.run`
    start: Value  # one-cycle pulse: a write sets `control.run`
    write_protect: Value  # the core is running or busy


def bind_run_control(
    m: Module, registers: RegisterFile, busy: Value, settings_valid: Value
) -> RunControl:
    """Connect `control` and `status.busy`. A start requires `settings_valid` and not `busy`."""
    control, command = registers.control, registers.command
    running = add_wire(m, "running", control.value.run)
    start_request = add_wire(m, "start_request", control.sw_write_data.run & ~running)
    write_protect = add_wire(m, "write_protect", running | busy)
    m.d.comb += [
        control.write_protect.eq(start_request & (busy | ~settings_valid)),
        registers.settings_mode.write_protect.eq(write_protect),
        registers.status.hw_write_data.busy.eq(busy),
    ]
    with m.If(command.sw_write_data.load & write_protect):
        m.d.comb += command.write_protect.eq(1)
    return RunControl(running, add_wire(m, "start", control.written & start_request), write_protect)


def bind_interrupt(
    m: Module, registers: RegisterFile, access: wiring.PureInterface, irq: Signal
) -> Value:
    """Drive `irq` and `pending.bad_access`. Return whether a flag or `irq` is about to change."""
    flags = registers.pending.hw_write_data
    unmasked = Cat(registers.pending.value) & Cat(registers.mask.value)
    next_irq = add_wire(m, "next_irq", unmasked.any())
    m.d[ACTIVE] += irq.eq(next_irq)
    m.d.comb += flags.bad_access.eq(access.done & access.error)
    return add_wire(m, "interrupt_update", flags.as_value().any() | (irq != next_irq))


def bind_loader(
    m: Module,
    registers: RegisterFile,
    loader: Loader,
    parameter_registers: Sequence[str],
    write_protect: Value,
    invalidate: Value,
) -> Value:
    """Connect the image loader, and return its reset: the pulse of `command.load`, or `invalidate`.

    The image initialises `parameter_registers`, one row each.
    """
    command, image = registers.command, registers.image
    loader_reset = add_wire(
        m, "loader_reset", command.written & command.sw_write_data.load | invalidate
    )
    failure_reported = Signal()
    with m.If(loader.failed | loader_reset):
        m.d[ACTIVE] += failure_reported.eq(~loader_reset)
    m.d.comb += [
        image.write_protect.eq(write_protect),
        loader.valid.eq(image.written),
        loader.word.eq(image.sw_write_data.word),
        registers.status.hw_write_data.loaded.eq(loader.loaded),
        registers.pending.hw_write_data.bad_image.eq(loader.failed & ~failure_reported),
    ]
    for row, name in enumerate(parameter_registers):
        port = getattr(registers, name)
        m.d.comb += [
            port.hw_write_enable.eq(loader.store_rejection & (loader.store.row == row)),
            port.hw_write_data.eq(loader.store.data[:32]),
        ]
    return loader_reset


def disable_loader(m: Module, registers: RegisterFile, parameter_registers: Sequence[str]) -> None:
    """Reject all writes to `image` and `parameter_registers`, for a core without an engine."""
    for name in ("image", *parameter_registers):
        m.d.comb += getattr(registers, name).write_protect.eq(1)


def bind_layer_counters(m: Module, registers: RegisterFile, counts: data.View) -> None:
    """Connect each layer's performance counters."""
    for index, layer_counts in enumerate(counts):
        m.d.comb += [
            getattr(registers, f"layer_{index}_cycles").hw_write_data.eq(layer_counts.cycles),
            getattr(registers, f"layer_{index}_skipped").hw_write_data.eq(layer_counts.skipped),
        ]
