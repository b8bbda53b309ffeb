"""Logic that derives values from the frame buffer's settings."""

from amaranth import Cat, Const, Value
from amaranth.lib import data

from ....config import Config


def is_at_most(value: Value, limit: int) -> Value:
    """Return `value <= limit` as gates. An FPGA's carry chain would take a cell for each bit."""
    result: Value = Const(1)
    for index, bit in enumerate(value):
        result = result | ~bit if limit >> index & 1 else result & ~bit
    return Const(1) if limit >> len(value) else result


def get_frame_size(settings: data.View) -> tuple[Value, Value]:
    """Return a frame's height and width, after downsampling."""
    return settings.grid_height >> settings.downsample, settings.grid_width >> settings.downsample


def are_settings_legal(settings: data.View, config: Config) -> Value:
    height, width = get_frame_size(settings)
    limits = [
        (height, config.height),
        (width, config.width),
        (settings.frames, config.frames),
        (settings.on_sum, 4),
        (settings.off_sum, 4),
    ]
    is_odd_grid = settings.downsample & (settings.grid_width[0] | settings.grid_height[0])
    in_range = (value.any() & is_at_most(value, limit) for value, limit in limits)
    return Cat(*in_range, settings.stride.any(), ~is_odd_grid).all()
