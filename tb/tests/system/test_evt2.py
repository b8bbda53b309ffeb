"""The port `evt2` on a real camera's file. The checks are in the bench file."""

from dataclasses import replace
from pathlib import Path

from tritwave_hw.config_file import format_config
from tritwave_sw.network_file import save_network
from tritwave_tb.build import build_harness
from tritwave_tb.simulators.launch import run_cocotb_tests


def test_real_file_gives_golden_scores(cores, simulated_clip, data, tmp_path):
    config, network = cores["axi4lite"], simulated_clip.network
    network = replace(network, input=replace(network.input, fps=1000))  # the file has 50 ms
    (tmp_path / "config.toml").write_text(format_config(config))
    save_network(network, tmp_path / "network.safetensors")
    bench = Path(__file__).with_name("bench_evt2.py")
    env = {"RECORDING": str(data / "formats/gen3_evt2.raw")}
    list(run_cocotb_tests(build_harness(config), bench, tmp_path, env=env))
