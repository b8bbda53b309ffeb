"""The image front end's record in a network's image."""

from tritwave_sw.ir.image import ImageInput

from ..config import Config
from ..target.image import RecordData, to_bits
from ..target.image_input import get_table_layout
from ..target.records import WORD_BITS, Record


def build_table_records(encoder: ImageInput, config: Config) -> list[RecordData]:
    """Return a row for each pixel level. A single table fills every entry of a row."""
    entry_count, tables = get_table_layout(config).length, encoder.tables
    columns = [tables[index % len(tables)] for index in range(entry_count)]
    bits = config.input_bits
    words = (
        sum(value % (1 << bits) << index * bits for index, value in enumerate(values))
        for values in zip(*columns, strict=True)
    )
    return [(Record.POLYNOMIAL, 0, to_bits(words, WORD_BITS))]
