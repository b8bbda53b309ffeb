"""The feature-map memory of a core with quantised operators."""

from amaranth import Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ...cells.ram import Ram
from ...lib.bits import add_product, add_wire
from ..feature_map_memory import FeatureMapMemory, SourceMap
from .history import get_rotation_range
from .values import get_word_layout


class QuantisedMapMemory(FeatureMapMemory):
    """Stores binary values, and each word of a map as a delay line of `max_age + 1` addresses.

    Ports beyond those of `FeatureMapMemory`, whose `write.word` and `rows` are unused:
        write_word     : In(word)   With `write`: the values to store.
        read_age       : In(range)  With `request`: how many windows ago the word was written.
        reads_residual : In(1)      With `request`: read the residual, and not the input.
        rotation       : In(range)  As in `WindowHistory`.
        word           : Out(word)  The response.
    """

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.always_on |= config.history > 1

    def _get_members(self) -> dict[str, wiring.Member]:
        config = self._config
        return {
            "write_word": In(get_word_layout(config)),
            "read_age": In(range(config.history)),
            "reads_residual": In(1),
            "rotation": In(get_rotation_range(config)),
            "word": Out(get_word_layout(config)),
        }

    def _get_word_bits(self) -> int:
        return get_word_layout(self._config).size

    def _get_source_map(self) -> SourceMap:
        layer = self.layer
        input_map = layer.input.base, layer.input.plane_words, layer.x.inputs >> layer.upsample
        residual_map = layer.residual.base, layer.output.plane_words, layer.x.outputs
        return SourceMap(
            *(Mux(self.reads_residual, *pair) for pair in zip(residual_map, input_map, strict=True))
        )

    def _add_history_offset(self, m: Module, offset: Value, address_bits: int) -> Value:
        if self._config.history == 1:
            return offset
        layer, is_write = self.layer, self.write.valid
        read_max_age = Mux(self.reads_residual, layer.residual.max_age, layer.input_max_age)
        max_age = add_wire(m, "max_age", Mux(is_write, layer.output_max_age, read_max_age))
        line = add_product(m, "line_offset", offset, max_age, offset, address_bits)
        return line + add_wire(m, "age", Mux(is_write, 0, self.read_age)) + self.rotation

    def _connect_data(self, ram: Ram) -> list[Value]:
        return [ram.write_data.eq(self.write_word), self.word.eq(ram.read_data)]
