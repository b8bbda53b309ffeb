"""The geometry of frames, windows and feature maps in the core's memories."""

from dataclasses import dataclass

TILE = 4  # frames are stored in tiles of TILE x TILE pixels
OPEN_WINDOWS = 3  # with `fine_skip`, the overlapping windows that have an occupancy bitmap each
BANKS = 4  # for 3 x 3 patches, feature maps are interleaved over BANKS x BANKS RAMs


def ceil_div(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def pixel_offset(packing: int, pixel: int) -> tuple[int, int]:
    """Return the row and column, within a block, that slice group number `pixel` computes."""
    return (0, pixel) if packing < 2 else (pixel & 1, pixel >> 1)


@dataclass(frozen=True)
class WordLayout:
    """A word of the feature-map memory: `slices` x `slice_channels` trits.

    The words of a map are interleaved over `banks` x `banks` RAMs.
    """

    slices: int
    slice_channels: int
    banks: int

    @property
    def lanes(self) -> int:
        return self.slices * self.slice_channels

    def get_packing(self, channel_count: int) -> int:
        """Return log2 of the number of pixels that share a word."""
        pixel_count = max(1, self.slices // ceil_div(channel_count, self.slice_channels))
        return pixel_count.bit_length() - 1


@dataclass(frozen=True)
class MapLayout:
    """A feature map in the banks: one plane for each group of `word.lanes` channels.

    Sizes in words are per bank.
    """

    word: WordLayout
    channels: int
    height: int
    width: int

    @property
    def packing(self) -> int:
        return self.word.get_packing(self.channels)

    @property
    def group_count(self) -> int:
        return ceil_div(self.channels, self.word.lanes)

    @property
    def row_words(self) -> int:
        return ceil_div(self.width, self.word.banks << self.packing)

    @property
    def plane_words(self) -> int:
        return ceil_div(self.height, self.word.banks) * self.row_words

    @property
    def word_count(self) -> int:
        return self.group_count * self.plane_words
