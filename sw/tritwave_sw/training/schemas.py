"""The keys with which checkpoints (version 1) and float network files (version 1) store settings.

A key may be added, with None as its value in earlier files. A released key never changes.
"""

from ..frames.views import ViewOptions
from ..ir.polynomial import CountInput
from ..ir.registry import INPUT_TYPES, TIME_BIN_KEYS
from ..ir.schema import KeyTable, map_keys
from ..network import Rejection
from ..network_file import REJECTION_KEYS
from .baselines.float_network import FloatNetwork, FloatTopology
from .recipe import Augment, Recipe, Simulated, Stage, Stream, Transfer
from .topology import Spatial, Temporal, Topology

KEY_TABLES: dict[type, KeyTable] = {
    **{cls: schema.attributes for cls, schema in INPUT_TYPES.items()},
    CountInput: TIME_BIN_KEYS,
    Rejection: REJECTION_KEYS,
    ViewOptions: map_keys("crop", "flip_x", "flip_y", "bin"),
    Recipe: map_keys(
        *("stages", "input", "network", "float_network", "augment", "simulated", "stream"),
        *("rejection", "batch", "epoch", "held_out", "train_stride", "init_stride", "description"),
        *("transfer", "background_share"),
    ),
    Stage: map_keys(
        *("epochs", "rate", "final_rate", "rates", "optimiser", "decay", "weights", "freeze"),
        *("activations", "part", "statistics", "smoothing", "window_loss", "distil", "activity"),
        *("flip_polarity", "dead_zone", "fixed_layers", "motion_loss", "latent_limit"),
    ),
    Augment: map_keys(
        "shift", "rotate", "zoom", "warp", "drop", "invert", "mirror", "reverse", "noise_hz"
    ),
    Simulated: map_keys("clips", "seconds", "test_people", "test_seconds", "background_clips"),
    Stream: map_keys("shortest", "longest", "settle"),
    Transfer: map_keys("motions", "splices", "clips", "seconds", "share", "shift", "offset_bias"),
    Topology: map_keys("cnn", "tcn", "steps", "quiet"),
    Spatial: map_keys("channels", "kernel", "stride", "padding", "pool", "pooling", "taps"),
    Temporal: map_keys("channels", "taps", "dilation"),
    FloatTopology: map_keys("blocks", "full", "kernel_ms", "family", "degree", "hidden"),
    FloatNetwork: map_keys("input", "topology", "classes", "description"),
}
