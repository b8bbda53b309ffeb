"""`generate` requires the DVS132S's code tables, and the presets need none."""

import subprocess
import sys
from pathlib import Path

from tritwave.cli import main
from tritwave_hw.config import PRESETS
from tritwave_hw.config_file import load_config

CONFIG_TEXT = 'preset = "tiny"\nports = ["dvs132s"]\nengine = false\nexport = true\n'


def test_generate_rejects_unset_tables_in_one_line(tmp_path):
    (config_path := tmp_path / "core.toml").write_text('ports = ["dvs132s"]')
    executable, output_directory = Path(sys.executable).with_name("tritwave"), tmp_path / "out"
    command = executable, "generate", "--config", config_path, "--out", output_directory
    result = subprocess.run(command, capture_output=True, text=True)
    (message,) = result.stderr.splitlines()
    assert result.returncode == 2 and "scan_y_codes" in message and "scan_x_codes" in message
    assert not output_directory.exists()


def test_generate_accepts_and_stores_tables(tmp_path):
    y_codes, x_codes = list(range(100, 166)), list(range(1, 53))
    config_path = tmp_path / "core.toml"
    config_path.write_text(f"{CONFIG_TEXT}scan_y_codes = {y_codes}\nscan_x_codes = {x_codes}")
    assert main(["generate", "--config", str(config_path), "--out", str(tmp_path / "out")]) == 0
    stored = load_config(tmp_path / "out/config.toml")
    assert (list(stored.scan_y_codes), list(stored.scan_x_codes)) == (y_codes, x_codes)


def test_no_preset_has_dvs132s_port():
    assert [name for name, config in PRESETS.items() if "dvs132s" in config.ports] == []
