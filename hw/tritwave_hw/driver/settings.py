"""The settings that start a core for events or frames."""

from dataclasses import dataclass
from fractions import Fraction

from tritwave_sw.errors import InputError
from tritwave_sw.frames.builder import View
from tritwave_sw.ir.inputs import InputEncoder
from tritwave_sw.ir.validation import require
from tritwave_sw.network import FrameInput

from ..config import Config
from ..host.register_map import registers
from ..target.frame_settings import MIN_PERIOD, check_settings


@dataclass(frozen=True)
class Mode:
    clock_hz: int | None = None  # the core's own timer closes frames; without it, `tick` does
    sensor: bool = True  # events fill the frames; without it, `write_frame` does
    infer: bool = True
    export_address: int | None = None  # where each window is written
    votes: int | None = None  # the majority filter's length; None for the network's, 0 for no vote
    rtc: bool = False  # `clock_hz` is that of the pin `rtc`, which the timer then counts


def setting_words(
    config: Config, stage: InputEncoder, view: View | None, mode: Mode
) -> dict[str, int]:
    """Return the value of each settings register, by name. Only an event input has a `view`."""
    register_map = registers(config)
    fields_by_register: dict[str, dict[str, int]] = {"settings_mode": {}}
    if isinstance(stage, FrameInput):
        require(config.frontend == "events", f"the core takes {config.frontend} input, not events")
        fields_by_register = _get_event_settings(config, stage, view, mode)
    fields_by_register["settings_mode"]["infer"] = mode.infer
    if "votes" in register_map["settings_mode"].unpack(0):
        fields_by_register["settings_mode"] |= {
            "votes": mode.votes or 0,
            "no_vote": mode.votes == 0,
        }
    return {name: register_map[name].pack(fields) for name, fields in fields_by_register.items()}


def _get_event_settings(
    config: Config, stage: FrameInput, view: View | None, mode: Mode
) -> dict[str, dict[str, int]]:
    view = view or View(stage.width, stage.height)
    period = Fraction(mode.clock_hz or 0, stage.fps).limit_denominator(0xFFFF)
    if mode.clock_hz is not None and period < MIN_PERIOD:
        raise InputError(f"a clock of {mode.clock_hz} Hz is too slow for {stage.fps} fps")
    check_settings(config, view, period, mode.sensor)
    return {
        "settings_mode": {
            "timer": mode.clock_hz is not None,
            "sensor": mode.sensor,
            "export": mode.export_address is not None,
        },
        "settings_window": {"frames": stage.frames, "stride": stage.stride},
        "settings_grid": {"grid_width": stage.width, "grid_height": stage.height},
        "settings_block": {
            "downsample": stage.downsample,
            "on_sum": stage.on_sum,
            "off_sum": -stage.off_sum,
        },
        "settings_crop_corner": {"left": view.left, "top": view.top},
        "settings_crop_size": {"width": view.width, "height": view.height},
        "settings_placement": {
            "offset_x": view.offset_x,
            "offset_y": view.offset_y,
            "flip_x": view.flip_x,
            "flip_y": view.flip_y,
            "shift": view.shift,
        },
        "settings_frame_time": {"period": int(period), "rtc": mode.rtc},
        "settings_frame_fraction": {
            "numerator": (period % 1).numerator,
            "denominator": period.denominator,
        },
        "settings_export_at": {"base": to_word_address("export_address", mode.export_address)},
    }


def to_word_address(name: str, byte_address: int | None) -> int:
    word_address, remainder = divmod(byte_address or 0, 4)
    require(not remainder, f"{name} must be a multiple of 4, not {byte_address or 0:#x}")
    return word_address
