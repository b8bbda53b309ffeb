import re

import pytest

from tritwave_hw.config import PRESETS, Config
from tritwave_hw.config_file import format_config, load_config
from tritwave_sw.errors import InputError


def test_fast_and_paper_match_published_multiplier_count():
    assert PRESETS["fast"].multipliers == PRESETS["paper"].multipliers == 96 * 3 * 3 * 96


@pytest.mark.parametrize("name", PRESETS)
def test_config_file_round_trips(tmp_path, name):
    (path := tmp_path / "core.toml").write_text(format_config(PRESETS[name]))
    assert load_config(path) == load_config(name.upper()) == PRESETS[name]


def test_utf16_file_with_crlf_overrides_preset(tmp_path):
    (path := tmp_path / "core.toml").write_text('preset = "Paper"\r\nunits = 1\r\n', "utf-16")
    assert load_config(path) == Config(spread=False, skip=False, units=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("unit = 3", "`units`"),
        ("units = 0", "units must be from 1"),
        ("units = 200", "set slice_channels = 25"),
        ("slices = 3", "1, 2, 4 or 8"),
        ("accumulators = 3", "1, 2 or 4, not 3"),
        ("patch_size = 2", "1 or 3, not 2"),
        ('preset = "nano"\nunits = 4\nskip = true', "needs slice_channels = 4, skip = false"),
        ("ram_ports = 3", "ram_ports must be from 1 to 2"),
        ('preset = "fats"', "`fast`"),
        ("version = 2", "version 2"),
        ("engine = false", "export = true"),
    ],
)
def test_invalid_file_raises_input_error(tmp_path, text, message):
    (path := tmp_path / "core.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        load_config(path)
