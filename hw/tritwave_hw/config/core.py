"""The parameters of one core, their checks, and the sizes that follow from them."""

import json
from dataclasses import dataclass
from math import gcd
from typing import Literal

from tritwave_sw.errors import InputError

from ..target.audio import validate_audio_config
from ..target.detection import validate_map_config
from ..target.geometry import BANKS, MapLayout, WordLayout, ceil_div
from ..target.image_config import validate_image_config
from ..target.prototypes import validate_prototype_config
from ..target.scan import validate_scan_config
from .parameters import LIMITS, MAX_EVENT_FRAMES, MAX_TERNARY_CHANNELS, Port


@dataclass(frozen=True)
class Config:
    """One core. The defaults are the preset `fast`; docs/integration.md explains each field."""

    # The array: `units` output channels at once, each from `slices` x `slice_channels` inputs.
    units: int = 96
    slices: int = 8
    slice_channels: int = 12
    patch_size: int = 3  # a unit multiplies 3 x 3 pixels a cycle, or 1 in a serial core
    spread: bool = True  # narrow layers compute several pixels a cycle
    skip: bool = True  # zero-preserving layers skip empty regions

    # Capacity.
    channels: int = 96
    layers: int = 9
    classes: int = 16
    steps: int = 24
    frames: int = 8
    width: int = 64  # of a frame, after downsampling
    height: int = 64
    sum_bits: int = 15
    max_offset: int | None = None  # of padding, strides, kernels and pooling; unset, any
    weights: int = 340_000
    weight_words: int | None = None  # each unit's RAM; unset, it follows from `weights`
    map_words: int | None = None  # each map RAM; unset, it follows from the sizes above
    pack_weights: bool = True  # five trits in eight bits

    # The prototype head, which costs nothing while `learned_classes` is 0.
    learned_classes: int = 0  # the entries of its table, in addition to `classes`
    embedding_bits: int = (
        6  # of a channel's signed sum over the last hidden layer's steps or pixels
    )

    # TENN layers, which cost nothing while `taps` is 1 and `bins` is 0.
    taps: int = 1  # of a convolution over past maps
    bins: int = 0  # in a window of the polynomial stage
    degree: int = 2  # of its polynomials
    clip: int = 3  # the maximum count of events of one polarity per pixel and bin

    # The quantised operators of a serial core, which cost nothing while `activation_bits` is 0.
    activation_bits: int = 0  # of a value in a feature map, with its sign if it can be negative
    input_bits: int = 8  # the same for a value of the image or audio front end
    weight_digits: int = 1  # in balanced ternary: 2 up to +-4, 3 up to +-13, 6 for eight bits
    multiplier_bits: int = 15
    bias_bits: int = 32  # signed
    residual_bits: int = 0  # of a residual's multiplier; 0 leaves out residuals
    output_bits: int = 24  # of the last layer's values, signed
    scale_words: int = 1024  # multipliers and biases: the output channels of all layers
    depthwise: bool = False  # depthwise convolutions
    pooling: bool = False  # also for a classifier that sums over all pixels
    upsampling: bool = False
    history: int = 1  # the windows that a streaming convolution spans
    states: int = 0  # of a channel of a state-space layer
    state_bits: int = 16  # of a state: 7 more than the layer's input
    state_words: int = 256  # the channels times the pixels of all state-space layers
    state_channels: int = 256  # the channels of all state-space layers
    state_weight_bits: int = 8  # signed

    # The front end and the head. All but the defaults need `activation_bits`.
    frontend: Literal["events", "image", "audio"] = "events"
    boxes: int = 0  # the entries of the detection head's list; 0 leaves that head out
    output_words: int = 0  # the values of an output map that the head buffers for export
    synthesis: bool = False  # the denoiser's head

    # The audio front end's filter bank.
    bands: int = 1
    sections: int = 1  # in a band
    hop: int = 1  # samples in a frame
    sample_words: int = 2  # of the ring buffer of samples
    filter_bits: int = 16  # of a section's signals, signed
    integrator_bits: int = 16  # of its state u, signed

    # Integration parameters.
    ram_ports: int = 2  # of every RAM; 1 means one access a cycle, either a read or a write
    accumulators: int = 4  # the sums of a pooling window that share each read of weights
    clock_gating: bool = True  # false leaves only enables, for an FPGA
    fine_skip: bool = True  # with `skip`: also within the frames' tiles and within pooling windows
    skip_empty: bool = True  # quantised layers take fewer cycles for input words that are zero
    dft: bool = False  # the pins `test_mode` and `test_enable`, for scan test
    memory_test: bool = False  # a self-test of every RAM
    power_gating: bool = False  # the engine is switched off between inferences
    ports: tuple[Port, ...] = ("stream", "dvs128")
    bus: Literal["apb", "axi4lite", "wishbone", "spi"] = "apb"
    separate_clocks: bool = False
    sensor_hz: int = 50_000_000  # of the clock that the sensor ports run on
    engine: bool = True
    export: bool = False  # a bus manager that writes each window to memory
    trace: bool = True
    counters: bool = True  # the diagnostic and per-layer counter registers

    # The front end's optional logic, and the widths of its settings.
    host_tiles: bool = True  # the host can write frames
    sensor_bits: int = 12  # of a coordinate in the crop
    period_bits: int = 31  # of the frame timer's count
    fraction_bits: int = 16  # of the fraction of its period

    # The DVS132S's port. Only a simulator build accepts unset code tables.
    scan_period_us: int = 500  # from read-out to read-out; 0 for no pause between them
    scan_restart_us: int = 100
    scan_y_codes: tuple[int, ...] | None = None  # the XYDATA code of each pixel group
    scan_x_codes: tuple[int, ...] | None = None
    scan_pixels: tuple[int, int, int, int] = (0, 1, 2, 3)  # each ON and OFF pin's, in raster order

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name} must be from {low} to {high}, not {value}")
        if self.slices not in (1, 2, 4, 8):
            raise InputError(f"slices must be 1, 2, 4 or 8, not {self.slices}")
        if self.accumulators not in (1, 2, 4):
            raise InputError(f"accumulators must be 1, 2 or 4, not {self.accumulators}")
        self._check_quantised()
        for name in ("units", "frames") if self.runs_ternary else ("units",):
            if (value := getattr(self, name)) > self.lanes:
                raise InputError(
                    f"{name} = {value} is more than the {self.lanes} channels of a memory word: "
                    f"set slice_channels = {ceil_div(value, self.slices)}"
                )
        self._check_patch_size()
        if self.weight_depth > LIMITS["weight_words"][1]:
            raise InputError(
                f"weights = {self.weights} needs {self.weight_depth} words per unit, and the limit "
                f"is {LIMITS['weight_words'][1]}: raise units or slice_channels"
            )
        if len(set(self.ports)) < len(self.ports):
            raise InputError(f"ports = {list(self.ports)} names a port twice")
        if self.bins and not (self.engine and self.ports):
            raise InputError(
                f"a polynomial stage (bins = {self.bins}) needs an engine and a sensor port"
            )
        if self.runs_ternary and not (self.ports or self.host_tiles):
            raise InputError("a core without a sensor port needs host_tiles = true")
        if not (self.engine or self.export):
            raise InputError("a core with engine = false needs export = true")
        if self.export and self.bus == "spi":
            raise InputError('export = true needs a memory bus, which bus = "spi" is not')
        if self.frontend == "image":
            validate_image_config(self)
        if self.boxes or self.output_words:
            validate_map_config(self)
        validate_audio_config(self)
        if self.learned_classes:
            validate_prototype_config(self)
        if "dvs132s" in self.ports:
            validate_scan_config(self)

    def _check_patch_size(self) -> None:
        if self.patch_size not in (1, 3):
            raise InputError(f"patch_size must be 1 or 3, not {self.patch_size}")
        required = {"slices": 1, "slice_channels": self.units, "spread": False, "skip": False}
        changes = [f"{k} = {v}".lower() for k, v in required.items() if getattr(self, k) != v]
        if self.is_serial and changes:
            raise InputError(f"patch_size = 1 needs {', '.join(changes)}")

    def _check_quantised(self) -> None:
        if self.activation_bits == 1:
            raise InputError("activation_bits must be 0 or from 2 to 9, not 1")
        if self.is_quantised and not (self.is_serial and self.engine and self.units > 1):
            raise InputError(
                f"activation_bits = {self.activation_bits} needs a serial engine: set "
                "patch_size = 1, engine = true and at least 2 units"
            )
        for name in ("frontend", "boxes", "output_words", "synthesis"):
            if not self.is_quantised and (value := getattr(self, name)) != getattr(Config, name):
                raise InputError(f"{name} = {json.dumps(value)} needs activation_bits of 2 or more")
        if self.runs_ternary and self.frames > MAX_EVENT_FRAMES:
            raise InputError(f"frames must be from 1 to {MAX_EVENT_FRAMES}, not {self.frames}")
        if self.channels > MAX_TERNARY_CHANNELS and (self.learned_classes or not self.is_quantised):
            raise InputError(
                f"channels must be from 1 to {MAX_TERNARY_CHANNELS}, not {self.channels}"
            )
        if not self.runs_ternary and (self.bins or self.taps > 1 or self.learned_classes):
            raise InputError(
                f'frontend = "{self.frontend}" needs bins = 0, taps = 1 and learned_classes = 0'
            )

    @property
    def is_quantised(self) -> bool:
        """Whether the engine has the quantised operators."""
        return self.activation_bits > 0

    @property
    def runs_ternary(self) -> bool:
        """Whether the input is ternary. If not, the engine has only the quantised operators."""
        return self.frontend == "events"

    @property
    def score_bits(self) -> int:
        """The width of the last layer's values, signed."""
        ternary_bits = self.sum_bits if self.runs_ternary else 0
        return max(ternary_bits, self.output_bits if self.is_quantised else 0)

    @property
    def is_serial(self) -> bool:
        """Whether the engine reads one pixel a cycle, and has few, deep RAMs."""
        return self.patch_size == 1

    @property
    def total_classes(self) -> int:
        """The maximum count of built-in and learned classes."""
        return self.classes + self.learned_classes

    @property
    def has_cell_occupancy(self) -> bool:
        return self.engine and self.skip and self.fine_skip

    @property
    def has_pool_scan(self) -> bool:
        """A one-port RAM's writes rely on blocks of equal length, so its layers omit no sum."""
        return self.has_cell_occupancy and self.ram_ports == 2

    @property
    def patch_taps(self) -> int:
        return self.patch_size**2

    @property
    def lanes(self) -> int:
        """The input channels that a unit takes at once, and the trits in a word of a map."""
        return self.word_layout.lanes

    @property
    def word_layout(self) -> WordLayout:
        return WordLayout(self.slices, self.slice_channels, 1 if self.is_serial else BANKS)

    @property
    def slice_trits(self) -> int:
        """The multipliers of one slice, and the trits in a word of weights."""
        return self.patch_taps * self.slice_channels

    @property
    def multipliers(self) -> int:
        return self.units * self.slices * self.slice_trits if self.engine else 0

    @property
    def levels(self) -> int:
        """The levels of a unit's adder tree above its slices."""
        return self.slices.bit_length() - 1

    @property
    def has_partial_sums(self) -> bool:
        """Whether a sum of a 3 x 3 kernel can take several micro-ops."""
        return self.is_serial or self.channels > self.lanes

    @property
    def accumulator_count(self) -> int:
        return self.accumulators if self.has_partial_sums and self.runs_ternary else 1

    @property
    def write_granularity(self) -> int:
        """Every output-channel tile starts on a multiple of this many channels."""
        return gcd(self.units, self.slice_channels)

    @property
    def extent(self) -> int:
        """The maximum height or width of a feature map. A sequence is a map of one row."""
        return max(self.width, self.height, self.steps)

    @property
    def planes(self) -> int:
        """The maximum count of word-wide channel groups in a layer's input, past maps included."""
        return self.taps * ceil_div(max(self.channels, self.frames), self.lanes)

    @property
    def past_windows(self) -> int:
        """The maximum count of earlier windows that affect a result through past maps."""
        return (self.layers - 1) * (self.taps - 1)

    @property
    def occupancy_shape(self) -> tuple[int, int]:
        """The height and width of the occupancy bitmap, which skipping needs."""
        return ceil_div(self.height, 2), ceil_div(self.width, 2)

    @property
    def weight_depth(self) -> int:
        # A third more, for words that channels do not fill and units that fill unevenly.
        words = ceil_div(self.weights * 4 // 3, self.units * self.slice_trits)
        return self.weight_words or words

    @property
    def threshold_depth(self) -> int:
        if self.is_serial:  # the thresholds are in the weight RAMs
            return 0
        return max(1, (self.layers - 1) * len(self.tile_channels(self.channels)))

    @property
    def map_depth(self) -> int:
        """By default, room for Table I's two largest maps, in proportion to the frame."""
        rows, columns = self.occupancy_shape
        first = MapLayout(self.word_layout, ceil_div(self.channels, 3), rows, columns)
        second = MapLayout(self.word_layout, self.channels, ceil_div(rows, 2), ceil_div(columns, 2))
        in_place = self.channels <= self.units
        map_words = first.word_count + (second.row_words if in_place else second.word_count)
        sequence_words = 2 * MapLayout(self.word_layout, self.channels, 1, self.steps).word_count
        return self.map_words or max(map_words, sequence_words)

    def get_packing(self, channel_count: int) -> int:
        """Return log2 of the number of pixels of a feature map that share a word."""
        return self.word_layout.get_packing(channel_count)

    def tile_channels(self, channel_count: int) -> list[range]:
        """Split output channels into tiles of at most `units`. No tile crosses a word."""
        return [
            range(start, min(start + self.units, word_start + self.lanes, channel_count))
            for word_start in range(0, channel_count, self.lanes)
            for start in range(word_start, min(word_start + self.lanes, channel_count), self.units)
        ]
