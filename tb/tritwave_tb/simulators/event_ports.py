"""The harness's logic between a feeder's stream of `words` and the `pins` of an event port."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import stream

from .interface import GAP_SHIFT


def connect_stream(m: Module, domain: str, words: stream.Interface, pins: Any) -> None:
    """Send each word after the idle cycles that its bits from `GAP_SHIFT` up count."""
    idle_cycles = Signal(32 - GAP_SHIFT)
    delay_elapsed = idle_cycles == words.payload[GAP_SHIFT:]
    with m.If(words.valid):
        m.d[domain] += idle_cycles.eq(Mux(words.ready, 0, idle_cycles + ~delay_elapsed))
    m.d.comb += [
        pins.tvalid.eq(words.valid & delay_elapsed),
        pins.tdata.eq(words.payload),
        words.ready.eq(delay_elapsed & pins.tready),
    ]


def connect_dvs128(m: Module, domain: str, words: stream.Interface, pins: Any) -> None:
    """Send addresses without latency. Between blocks, the harness's pins drive the port."""
    previous_ack_n = Signal(init=1)
    m.d[domain] += previous_ack_n.eq(pins.ack_n)
    m.d.comb += words.ready.eq(previous_ack_n & ~pins.ack_n)
    with m.If(words.valid):
        m.d.comb += [pins.req_n.eq(~pins.ack_n), pins.address.eq(words.payload)]


def connect_evt2(m: Module, domain: str, words: stream.Interface, pins: Any) -> None:
    m.d.comb += [
        pins.tvalid.eq(words.valid),
        pins.tdata.eq(words.payload),
        words.ready.eq(pins.tready),
    ]
