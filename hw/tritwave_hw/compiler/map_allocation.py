"""The liveness-based allocator of the feature-map memory, whose addresses wrap around."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..config import Config
from ..target.descriptor import Sink, Source
from .limits import Requirement, check_requirements
from .schedule import Schedule


@dataclass(frozen=True)
class Buffer:
    """The memory of one layer's output."""

    tensor_name: str
    word_count: int
    live_range: range  # the indices of the layers during which it holds data
    is_persistent: bool  # later windows read it, so it is live during every layer


def list_buffers(schedules: Sequence[Schedule]) -> list[Buffer]:
    """Return the buffer of each feature map, with its live range."""
    last_uses = {
        tensor.name: index
        for index, node in enumerate(schedule.layer.node for schedule in schedules)
        for tensor in (node.output, node.input, node.residual)
        if tensor
    }
    buffers = []
    for index, schedule in enumerate(schedules):
        if schedule.layer.sink == Sink.MAP:
            name, depth = schedule.layer.node.output.name, schedule.layer.buffer_depth
            is_persistent = depth > 1
            live_range = (
                range(len(schedules)) if is_persistent else range(index, last_uses[name] + 1)
            )
            word_count = depth * schedule.output.word_count
            buffers.append(Buffer(name, word_count, live_range, is_persistent))
    return buffers


def get_map_requirement(schedules: Sequence[Schedule]) -> Requirement:
    """Return the peak number of live words."""
    buffers = list_buffers(schedules)
    # An output that overwrites its input starts below it, so successive maps rotate through the
    # entire memory. A persistent buffer rules that out.
    allows_overlap = not any(buffer.is_persistent for buffer in buffers)
    requirements = []
    for index, schedule in enumerate(schedules):
        word_count = sum(buffer.word_count for buffer in buffers if index in buffer.live_range)
        subject = schedule.layer.node.label
        if allows_overlap:
            word_count -= _get_max_overlap(schedule)
        else:
            subject += ", with the past maps of all layers,"
        requirements.append(Requirement("map_words", word_count, subject, "words of maps"))
    return max(requirements, key=lambda requirement: requirement.minimum)


def allocate_maps(schedules: Sequence[Schedule], config: Config) -> dict[str, int]:
    """Return each feature map's base address by tensor name, or raise `DoesNotFit`."""
    check_requirements([get_map_requirement(schedules)], config)
    bases: dict[Buffer, int] = {}
    base, depth = 0, config.map_depth
    persistent_first = sorted(list_buffers(schedules), key=lambda buffer: not buffer.is_persistent)
    for buffer in persistent_first:
        start = buffer.live_range.start
        live_bases = {other: bases[other] for other in bases if start in other.live_range}
        if live_bases:
            base = _choose_base(buffer.word_count, live_bases, depth)
        else:
            base = (base - buffer.word_count) % depth
        bases[buffer] = base
    return {buffer.tensor_name: base for buffer, base in bases.items()}


def _choose_base(word_count: int, live_bases: dict[Buffer, int], depth: int) -> int:
    """Return an address in the largest gap between live buffers.

    The new buffer adjoins a persistent neighbour if there is one, so that the free memory stays
    contiguous. If the gap is too small, the buffer's end overlaps the start of the upper neighbour.
    """
    buffers = sorted(live_bases, key=live_bases.__getitem__)

    def get_gap_size(neighbours: tuple[Buffer, Buffer]) -> int:
        lower, upper = neighbours
        return (live_bases[upper] - live_bases[lower] - lower.word_count) % depth

    lower, upper = max(zip(buffers, [*buffers[1:], buffers[0]], strict=True), key=get_gap_size)
    adjoins_lower = lower.is_persistent and not upper.is_persistent
    if adjoins_lower or word_count > get_gap_size((lower, upper)):
        return (live_bases[lower] + lower.word_count) % depth
    return (live_bases[upper] - word_count) % depth


def _get_max_overlap(schedule: Schedule) -> int:
    """Return how many words of the input the output can overwrite after their last read.

    The output's last plane overlaps the input's first, if only the last channel tile writes to it.
    """
    input_map, output_map, layer = schedule.input, schedule.output, schedule.layer
    last_tile_fills_plane = schedule.channel_tiles[-1].start % schedule.config.lanes == 0
    if (layer.source, layer.sink) != (Source.MAP, Sink.MAP) or not last_tile_fills_plane:
        return 0
    banks = input_map.word.banks
    min_offset = 0  # from the output's last plane up to the input's base
    for output_row in range(output_map.height):
        # The first row that is still live in the banks to which `output_row` is written.
        live_row = max(output_row * schedule.y.block_pitch - schedule.kernel.y.padding, 0)
        live_row += (output_row - live_row) % banks
        if live_row < input_map.height:
            written_words = (output_row // banks + 1) * output_map.row_words
            dead_words = live_row // banks * input_map.row_words
            min_offset = max(min_offset, written_words - dead_words)
    return min(input_map.plane_words, output_map.plane_words - min_offset)
