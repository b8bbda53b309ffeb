"""The frame buffer, compared with a reference model of one pixel."""

from amaranth import Cat, Const, Mux, Signal, Value

from tritwave_hw.config import Config
from tritwave_hw.rtl.frontends.framebuffer.buffer import FrameBuffer
from tritwave_hw.rtl.lib.layouts import EventKind
from tritwave_hw.target.frame_settings import count_sweep_cycles
from tritwave_hw.target.geometry import TILE

from .prover import Proof, implies


def build_frame_buffer_proof(config: Config, y: int, x: int) -> Proof:
    """Events and ticks are unconstrained, and a reader locks each window for any duration."""
    proof = Proof()
    buffer = proof.add_component(FrameBuffer(config), "engine")
    events, event, request = buffer.events, buffer.events.payload, buffer.frames.request
    sizes = {"width": config.width, "height": config.height}
    settings = sizes | {f"grid_{name}": size for name, size in sizes.items()}
    settings |= {"sensor": 1, "frames": config.frames, "stride": 1, "on_sum": 1, "off_sum": 1}
    proof.m.d.comb += [buffer.settings[name].eq(value) for name, value in settings.items()]
    proof.drive_freely(
        events.valid, event, buffer.tick, buffer.ready, request.rows, request.columns
    )
    release = proof.add_input(1)
    proof.m.d.comb += [
        buffer.running.eq(1),
        buffer.locked.eq(proof.track_interval(buffer.window_valid, release & ~buffer.window_valid)),
        request.y.eq(proof.add_input(range(config.height))),
        request.x.eq(proof.add_input(range(config.width))),
    ]
    proof.assume([implies(request.rows, buffer.locked)])

    accepted = events.valid & events.ready
    lost = event.kind == EventKind.LOST
    in_bounds = (
        (event.kind == EventKind.PIXEL) & (event.x < config.width) & (event.y < config.height)
    )
    # The initial sweep also sets `tick_waiting`.
    initial_cycles = Signal(range(count_sweep_cycles(config) + 1), init=count_sweep_cycles(config))
    with proof.m.If(initial_cycles.any()):
        proof.m.d.sync += initial_cycles.eq(initial_cycles - 1)
    pending_ticks = Signal(2)
    proof.m.d.sync += pending_ticks.eq(
        pending_ticks + buffer.tick - buffer.overrun - buffer.frame_closed
    )
    proof.assert_always(
        {
            "each accepted event is counted": buffer.event_taken == proof.get_previous(accepted),
            "an event that reaches no frame is counted as lost or ignored": (
                (buffer.event_lost == accepted & lost)
                & (buffer.event_ignored == proof.get_previous(accepted & ~lost & ~in_bounds))
            ),
            "each tick closes a frame, waits, or is counted as lost": (
                initial_cycles.any() | (pending_ticks == buffer.tick_waiting + buffer.frame_closed)
            ),
        }
    )

    pixel_event = proof.get_previous(
        Mux(accepted & in_bounds & (event.y == y) & (event.x == x), Cat(event.on, ~event.on), 0)
    )
    expected = _add_pixel_model(proof, buffer, pixel_event, config.frames)
    requested: Value = Const(1)
    position = []
    for pixel, start, mask in ((y, request.y, request.rows), (x, request.x, request.columns)):
        size = min(len(mask), TILE)
        offset = (pixel - start)[: (size - 1).bit_length()]
        requested &= (pixel >= start) & (pixel < start + size) & mask.bit_select(offset, 1)
        position.append(proof.get_previous(offset))
    requested, (row, column) = proof.get_previous(requested), position
    actual = Cat(frame[row][column] for frame in buffer.frames.pixels)
    goal = "a locked window keeps each pixel's last event of each frame, despite new events"
    proof.assert_always({goal: implies(requested, actual == expected)})
    modified_while_locked = buffer.tick_waiting & proof.track_interval(
        pixel_event.any() & buffer.locked, buffer.window_valid
    )
    proof.add_cover(
        "a pixel is read while a tick waits and it has changed",
        requested & actual.any() & modified_while_locked,
    )
    proof.add_cover("an overrun", buffer.overrun)
    return proof


def _add_pixel_model(proof: Proof, buffer: FrameBuffer, pixel_event: Value, frames: int) -> Signal:
    """Return the pixel's value in each frame of the most recent window, oldest first."""
    open_frame, closed_frames, expected = Signal(2), Signal(2 * frames), Signal(2 * frames)
    after_tick = Cat(closed_frames[2:], open_frame)
    with proof.m.If(buffer.frame_closed | pixel_event.any()):
        proof.m.d.sync += open_frame.eq(pixel_event)
    with proof.m.If(buffer.frame_closed):
        proof.m.d.sync += closed_frames.eq(after_tick)
    with proof.m.If(buffer.window_valid):
        proof.m.d.sync += expected.eq(after_tick)
    return expected
