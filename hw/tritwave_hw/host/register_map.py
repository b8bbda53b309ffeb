"""The Python view of the register map, for drivers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

from amaranth.lib import data
from systemrdl.node import RegNode

from tritwave_sw.errors import InputError

from ..config import Config
from ..target.geometry import ceil_div
from ..target.registers import compile_address_map

ADDRESS_BITS = 12


@dataclass(frozen=True)
class Register:
    node: RegNode

    @cached_property
    def address(self) -> int:
        return self.node.absolute_address

    @cached_property
    def layout(self) -> data.FlexibleLayout:
        fields = {
            field.inst_name: data.Field(field.width, field.low) for field in self.node.fields()
        }
        return data.FlexibleLayout(32, fields)

    def pack(self, fields: Mapping[str, int]) -> int:
        for name, value in fields.items():
            if not 0 <= value < (limit := 1 << self.layout[name].width):
                raise InputError(f"{name} must be from 0 to {limit - 1}, not {value}")
        return sum(value << self.layout[name].offset for name, value in fields.items())

    def unpack(self, word: int) -> dict[str, int]:
        return {
            name: (word >> field.offset) & ((1 << field.width) - 1) for name, field in self.layout
        }


@cache
def registers(config: Config, *, include_omitted: bool = False) -> dict[str, Register]:
    """Return every register, by a name such as `control`, `settings_mode` or `layer_2_cycles`.

    `include_omitted` adds the registers of features that `config` leaves out.
    """
    top = compile_address_map(config)
    return {
        node.get_rel_path(top, "^", "_", "_{index:d}"): Register(node)
        for node in top.descendants(unroll=True, skip_not_present=not include_omitted)
        if isinstance(node, RegNode)
    }


def pack_wake_mask(config: Config, class_indices: Iterable[int]) -> dict[str, int]:
    """Return each `rejection_wake` register's word, by name, with the bits of `class_indices`."""
    words = [0] * ceil_div(config.total_classes, 32)
    for index in class_indices:
        if not 0 <= index < config.total_classes:
            raise InputError(
                f"a class index must be from 0 to {config.total_classes - 1}, not {index}"
            )
        words[index // 32] |= 1 << index % 32
    return {f"rejection_wake_{number}": word for number, word in enumerate(words)}
