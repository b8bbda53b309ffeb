"""The encoding of weight words: five trits in eight bits, with a decoder of about twenty gates.

Five trits are two pairs and a single. A pair that is not (0, 0) has eight values, so three bits:
`1ab` is two non-zero trits with signs a and b, and `0wb` is trit w alone with sign b. The single
takes two bits, whose unused value 3 marks the cases where a pair is (0, 0):

    bits 7:6   bits 5:3     bits 2:0
    single     first pair   second pair
    3          1, single    second pair   the first pair is zero
    3          0, single    first pair    the second pair is zero
    3          1, 3         single        both are

A word is eight planes, with bit k of every code in plane k, so that logic works on whole planes.
Trit k of code j is trit `k * code_count + j` of the word. The remaining trits follow as a plus
plane and a minus plane.

A serial core's words are short, so three remaining trits first take a short code of five bits: a
single in bits 4:3 and a pair in bits 2:0, or 3 and the single if the pair is zero.
"""

import numpy as np
from numpy.typing import NDArray

from ..config import Config

CODE_TRITS, CODE_BITS = 5, 8
SHORT_CODE_TRITS, SHORT_CODE_BITS = 3, 5


def count_codes(config: Config) -> int:
    """Return the number of five-trit codes in a word."""
    return config.slice_trits // CODE_TRITS if config.pack_weights else 0


def has_short_code(config: Config) -> bool:
    has_trits = config.slice_trits % CODE_TRITS >= SHORT_CODE_TRITS
    return config.is_serial and config.pack_weights and has_trits


def count_plain_trits(config: Config) -> int:
    """Return the number of trits in a word that are in no code."""
    coded_count = CODE_TRITS * count_codes(config) + SHORT_CODE_TRITS * has_short_code(config)
    return config.slice_trits - coded_count


def word_bits(config: Config) -> int:
    code_bits = CODE_BITS * count_codes(config) + SHORT_CODE_BITS * has_short_code(config)
    return code_bits + 2 * count_plain_trits(config)


def pack_weight_words(words: NDArray[np.int8], config: Config) -> NDArray[np.bool_]:
    """Encode trits shaped (word count, `config.slice_trits`) as bits, the lowest first."""
    code_count = count_codes(config)
    packed, remainder = np.split(words, [CODE_TRITS * code_count], axis=1)
    a, b, c, d, e = packed.reshape(len(words), CODE_TRITS, code_count).transpose(1, 0, 2)
    first, second, single = _encode_pair(a, b), _encode_pair(c, d), e.astype(int) % 3
    first_is_zero, second_is_zero = (a == 0) & (b == 0), (c == 0) & (d == 0)
    codes = np.select(
        [first_is_zero & second_is_zero, first_is_zero, second_is_zero],
        [0o370 + single, 0o340 + 8 * single + second, 0o300 + 8 * single + first],
        64 * single + 8 * first + second,
    )
    planes = [(codes >> bit) & 1 == 1 for bit in range(CODE_BITS)]
    if has_short_code(config):
        a, b, c, remainder = np.split(remainder, [1, 2, 3], axis=1)
        single = c.astype(int) % 3
        codes = np.where((a == 0) & (b == 0), 0o30 + single, 8 * single + _encode_pair(a, b))
        planes += [(codes >> bit) & 1 == 1 for bit in range(SHORT_CODE_BITS)]
    return np.hstack([*planes, remainder > 0, remainder < 0])


def _encode_pair(a: NDArray[np.int8], b: NDArray[np.int8]) -> NDArray[np.int64]:
    both_nonzero = 0b100 | np.where(a < 0, 0b010, 0) | np.where(b < 0, 0b001, 0)
    one_nonzero = np.where(b != 0, 0b010, 0) | np.where(a + b < 0, 0b001, 0)
    return np.where((a != 0) & (b != 0), both_nonzero, one_nonzero)
