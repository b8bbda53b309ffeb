"""Reading and writing a `Config` as a TOML file."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from tritwave_sw.errors import InputError
from tritwave_sw.support.settings import convert_table, format_suggestion, read_toml

from .config import PRESETS, QUANTISED_PARAMETERS, Config
from .target.audio import AUDIO_LIMITS

FILE_VERSION = 1  # of the TOML file
LEARN_SUFFIX = "+learn"
DEFAULT_LEARNED_CLASSES = 8


def load_config(choice: str | Path) -> Config:
    """Load a preset, or a TOML file of the fields that differ from its `preset`.

    The suffix `+learn` adds the prototype head.
    """
    if isinstance(choice, str) and choice.endswith(LEARN_SUFFIX):
        return add_prototype_head(load_config(choice.removesuffix(LEARN_SUFFIX)))
    if isinstance(choice, str) and choice.lower() in PRESETS:
        return PRESETS[choice.lower()]
    if not Path(choice).exists():
        raise InputError(
            f"{choice}: no such preset or file: {format_suggestion(str(choice), PRESETS)}"
        )
    table = read_toml(Path(choice))
    if (version := table.pop("version", FILE_VERSION)) != FILE_VERSION:
        raise InputError(f"{choice}: version {version!r} is unsupported, expected {FILE_VERSION}")
    if (preset := str(table.pop("preset", "fast")).lower()) not in PRESETS:
        raise InputError(f"{choice}: no preset `{preset}`: {format_suggestion(preset, PRESETS)}")
    return convert_table(Config, _to_table(PRESETS[preset]) | table, choice)


def add_prototype_head(config: Config) -> Config:
    return replace(config, learned_classes=config.learned_classes or DEFAULT_LEARNED_CLASSES)


def format_config(config: Config) -> str:
    """Return the TOML text that `load_config` reads back as `config`."""
    table = {"version": FILE_VERSION, **_to_table(config)}
    for name in () if config.is_quantised else (*QUANTISED_PARAMETERS, "skip_empty"):
        if table[name] == getattr(Config, name):  # the core has no use for it
            del table[name]
    for name in () if config.frontend == "audio" else AUDIO_LIMITS:
        del table[name]
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())


def _to_table(config: Config) -> dict[str, object]:
    return {key: value for key, value in asdict(config).items() if value is not None}
