"""The decoder of weight words. `target/weight_packing.py` defines the encoding."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Value

from ...config import Config
from ...target.weight_packing import (
    CODE_BITS,
    SHORT_CODE_BITS,
    count_codes,
    count_plain_trits,
    has_short_code,
)
from ..lib.bits import add_wire

type _Trits = tuple[Value, Value]  # a plus plane and a minus plane


def unpack_weight_word(m: Module, word: Value, config: Config) -> _Trits:
    """Decode `word` into its plus and minus planes, combinationally."""
    trits, plain_count = [], count_plain_trits(config)
    if code_count := count_codes(config):
        trits += _decode_codes(m, [word[k * code_count :][:code_count] for k in range(CODE_BITS)])
        word = word[CODE_BITS * code_count :]
    if has_short_code(config):
        is_pair_zero = add_wire(m, "short_code_escaped", word[3:SHORT_CODE_BITS].all())
        single = add_wire(m, "short_code_single", Mux(is_pair_zero, word[:2], word[3:5]))
        trits += [*_decode_pair(list(word[:3]), ~is_pair_zero), (single[0], single[1])]
        word = word[SHORT_CODE_BITS:]
    trits.append((word[:plain_count], word[plain_count : 2 * plain_count]))
    return Cat(plus for plus, _ in trits), Cat(minus for _, minus in trits)


def _decode_codes(m: Module, planes: Sequence[Value]) -> list[_Trits]:
    """Return the five trits of every code, from the planes of the codes' bits."""
    escaped = add_wire(m, "escaped", planes[7] & planes[6])
    both_zero = add_wire(m, "both_zero", escaped & planes[4] & planes[3])
    first = [
        add_wire(m, f"first_{k}", _mux_bits(escaped, planes[k], planes[3 + k])) for k in range(3)
    ]
    has_first = add_wire(m, "has_first", ~(escaped & planes[5]))
    has_second = add_wire(m, "has_second", ~escaped | planes[5] & ~both_zero)
    plus, minus = (
        _mux_bits(escaped, _mux_bits(both_zero, planes[k], planes[3 + k]), planes[6 + k])
        for k in range(2)
    )
    return [*_decode_pair(first, has_first), *_decode_pair(planes[:3], has_second), (plus, minus)]


def _decode_pair(planes: Sequence[Value], present: Value) -> list[_Trits]:
    """Return the two trits of every pair, which are zero where `present` is low."""
    sign, selector, both_nonzero = planes
    trits = (
        (present & (both_nonzero | ~selector), _mux_bits(both_nonzero, selector, sign)),
        (present & (both_nonzero | selector), sign),
    )
    return [(nonzero & ~is_negative, nonzero & is_negative) for nonzero, is_negative in trits]


def _mux_bits(select: Value, if_set: Value, if_clear: Value) -> Value:
    return select & if_set | ~select & if_clear
