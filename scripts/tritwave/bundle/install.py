"""Writing a bundle into a directory that may hold an earlier bundle and the user's files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from tritwave_hw.config import Config
from tritwave_hw.config_file import load_config
from tritwave_hw.verilog.prefix import add_prefix
from tritwave_hw.verilog.writer import CELL_FILES, RAM_FILE, TOP
from tritwave_sw.errors import InputError
from tritwave_sw.support.outputs import OutputFiles, read_manifest

_CONFIG_NAME = "config.toml"
_VERILOG_NAMES = (f"{TOP}.v", RAM_FILE)
_COMMON_NAMES = (
    *("tritwave.core", "tritwave.sdc", _CONFIG_NAME),
    *("tritwave.h", "tritwave.c", "tritwave_registers.h", "registers.md"),
)
# Only some bundles have these. One from another bundle would not match the core.
_OPTIONAL_NAMES = ("tritwave_network.c",)


def check_bundle(outputs: OutputFiles, directory: Path, config: Config, prefix: str) -> None:
    """Raise `InputError` for the conflicts that are known before the Verilog is generated."""
    previous_paths = set(outputs.list_previous(directory))
    names = *(add_prefix(name, prefix) for name in _VERILOG_NAMES), *_COMMON_NAMES, *_OPTIONAL_NAMES
    paths = previous_paths | {directory / name for name in names}
    paths -= {path for path in previous_paths if path.name.endswith(CELL_FILES)}
    outputs.check(*sorted(path for path in paths if not _is_input_config(outputs, path, config)))


def install_bundle(
    outputs: OutputFiles, directory: Path, config: Config, texts: Mapping[str, str]
) -> list[Path]:
    """Write `texts` by file name, and delete the files that only an earlier bundle had.

    A conflict raises `InputError` before any file changes. Return the user's files that were kept
    instead of generated ones: the input configuration, and replaced cells that still fit the core.
    """
    contents = {directory / name: text.encode() for name, text in texts.items()}
    kept_paths = [
        path
        for path, content in contents.items()
        if _is_input_config(outputs, path, config) or _is_valid_replacement(outputs, path, content)
    ]
    candidates = {*outputs.list_previous(directory), *map(directory.joinpath, _OPTIONAL_NAMES)}
    stale_paths = sorted(candidates - contents.keys())
    outputs.check(*stale_paths)
    with outputs.write_directory(directory) as staging_directory:
        for path in contents.keys() - kept_paths:
            (staging_directory / path.name).write_bytes(contents[path])
    for path in stale_paths:
        outputs.remove(path)
    return kept_paths


def _is_input_config(outputs: OutputFiles, path: Path, config: Config) -> bool:
    """Whether `path` is the command's input, and already describes the generated core."""
    if path.name != _CONFIG_NAME or not outputs.is_input(path):
        return False
    try:
        return load_config(path) == config
    except InputError:
        return False


def _is_valid_replacement(outputs: OutputFiles, path: Path, content: bytes) -> bool:
    """Whether the user replaced a cell file whose generated `content` has not changed since."""
    if outputs.force or not path.name.endswith(CELL_FILES) or not outputs.find_conflict(path):
        return False
    digest = hashlib.sha256(content).hexdigest()
    return read_manifest(path.parent).get(path.name) == (outputs.command, digest)
