"""The whole flow on `tiny`."""

import asyncio
import gzip
import json
import re
from copy import copy
from dataclasses import replace

import numpy as np
import pytest

from tritwave.cli import main
from tritwave.flow.asic.bus import GateLevelBus
from tritwave.flow.asic.energy_blocks import get_block_masks, get_power_gated_mask
from tritwave.flow.asic.measure import Measurement, measure_area_um2
from tritwave.flow.asic.power import compute_area_and_leakage
from tritwave.flow.asic.technology import load_technology
from tritwave.flow.asic.workload import read_frames
from tritwave_hw.compiler import fit
from tritwave_hw.config import PRESETS
from tritwave_hw.driver import Driver, Mode
from tritwave_hw.rtl.engine.sequencer import Sequencer
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_sw.events import Events
from tritwave_sw.network import Rejection
from tritwave_sw.network_file import save_network

TINY, HZ = PRESETS["tiny"], 17_600_000


@pytest.fixture(scope="module")
def core(small_clip, asap7):
    return Measurement(TINY, small_clip.network, asap7, HZ)


@pytest.fixture(scope="module")
def metrics(core, small_clip):
    return core.measure_clip(small_clip, 100)


def run_with_random_state(block, core, clip):
    frames, simulator = read_frames(clip, 100), core.workload.simulator
    scope_mask = get_block_masks(core.circuit)[block]
    inferences = core.workload.run_frames(
        clip.view, frames, lambda: simulator.randomise_state(scope_mask)
    )
    return [inference.scores for inference in inferences]


def test_mapped_netlist_matches_golden_scores(metrics, small_clip):
    assert len({tuple(scores) for scores in small_clip.golden_scores()}) > 5
    assert (metrics["inferences"], metrics["mismatches"]) == (small_clip.inferences, 0)
    assert metrics["energy_error_nj"] == 0


def test_skipped_windows_cost_no_layer_energy(core, metrics, small_clip):
    rejection = Rejection(min_activity=9999, skip_idle=True)
    clip = replace(small_clip, network=replace(small_clip.network, rejection=rejection))
    driver = Driver(GateLevelBus(core.workload.simulator, TINY.bus), TINY)
    asyncio.run(driver.set_rejection(min_activity=9999, skip_idle=True))
    idle = copy(core).measure_clip(clip, 2)  # the copy keeps these windows out of the SAIF
    asyncio.run(driver.set_rejection(min_activity=1, skip_idle=False))
    assert (idle["inferences"], idle["skipped_windows"], idle["mismatches"]) == (2, 2, 0)
    assert "layer 2" not in idle["phases"]
    assert idle["phases"].get("layer 1", 0) < metrics["phases"]["layer 1"] / 10


def test_power_gated_memory_may_lose_state_between_inferences(core, small_clip):
    golden = [scores.tolist() for scores in small_clip.golden_scores()]
    assert run_with_random_state("map memory", core, small_clip) == golden
    assert run_with_random_state("TCN history", core, small_clip) != golden


def test_power_gating_saves_the_leakage_of_the_switched_domain(core, metrics):
    gated = get_power_gated_mask(core.circuit)
    blocks = {name: gated[mask] for name, mask in get_block_masks(core.circuit).items()}
    assert blocks["units"].all() and blocks["map memory"].all()
    assert not any(blocks[name].any() for name in ("frame buffer", "TCN history", "sensor port"))
    assert not gated[
        [k for k, s, _ in core.circuit.rams if s.energy_block == "weight memory"]
    ].any()
    saved_uw = compute_area_and_leakage(core.circuit)[1][gated].sum() / 1e6
    off_fraction = 1 - 10 * metrics["cycles"] / HZ
    assert metrics["idle_power_gated_uw"] == pytest.approx(metrics["idle_power_uw"] - saved_uw)
    expected_uw = metrics["average_power_uw"] - saved_uw * off_fraction
    assert metrics["average_power_gated_uw"] == pytest.approx(expected_uw, rel=1e-9)


def test_scopes_belong_to_their_declared_or_inherited_block(core):
    blocks = {scope.component: set() for scope in core.circuit.scopes}
    for scope in core.circuit.scopes:
        blocks[scope.component].add(scope.energy_block)
    assert blocks[Sequencer.__name__] == {"sequencing"}  # inherited from the engine
    assert blocks["Unit"] == {"units"}
    assert blocks["ParameterRam"] == {"weight memory"}  # although most are inside a unit
    assert (sum(get_block_masks(core.circuit).values()) == 1).all()


@pytest.mark.parametrize("block", [None, "unlisted"])
def test_missing_or_unknown_energy_block_is_an_error(core, block):
    circuit = copy(core.circuit)
    circuit.scopes = [replace(circuit.scopes[0], energy_block=block)]
    with pytest.raises(ValueError, match=f"energy_block of tritwave_core is {block!r}"):
        get_block_masks(circuit)


def test_breakdowns_sum_to_totals(metrics, asap7):
    totals = {key: metrics[key] for key in ("area_um2", "leakage_uw")}
    totals["energy_nj"] = energy = metrics["energy_per_inference_nj"]
    for rows in (metrics["blocks"].values(), metrics["kinds"].values()):
        assert {key: sum(row[key] for row in rows) for key in totals} == pytest.approx(totals)
        assert all(row["area_um2"] > 0 and row["energy_nj"] > 0 for row in rows)
    assert sum(metrics["phases"].values()) == pytest.approx(energy)
    assert list(metrics["phases"]) == ["idle", "events", *(f"layer {k}" for k in "12345"), "result"]
    classification_nj = metrics["energy_per_classification_nj"]
    assert classification_nj == pytest.approx(energy + 100 * metrics["leakage_uw"])
    assert energy < metrics["energy_per_classification_gated_nj"] < classification_nj
    assert metrics["phases"]["idle"] < metrics["empty_scene_nj"] < energy
    assert measure_area_um2(TINY, asap7) == metrics["area_um2"]


def test_average_power_is_leakage_plus_ten_inferences_a_second(core, metrics):
    leakage_uw = metrics["leakage_uw"]
    expected_uw = leakage_uw + metrics["energy_per_inference_nj"] / 100
    assert metrics["average_power_uw"] == pytest.approx(expected_uw)
    # The network does not skip idle windows, but the idle scene does.
    idle_nj = 100 * (metrics["idle_power_uw"] - leakage_uw)
    assert metrics["phases"]["idle"] < idle_nj < 0.95 * metrics["empty_scene_nj"]


def test_ram_rows_cover_all_sram(core, metrics):
    modelled = [ram for ram in metrics["rams"] if ram["implementation"] == "model"]
    assert {ram["implementation"] for ram in metrics["rams"]} == {"model", "latches"}
    for key, total in metrics["kinds"]["sram"].items():
        assert sum(ram[key] for ram in modelled) == pytest.approx(total)
    weights = [ram for ram in metrics["rams"] if ram["block"] == "weight memory"]
    assert all(ram["reads"] > 0 == ram["writes"] for ram in weights) and weights
    assert f"{sum(ram['count'] for ram in modelled)} two-port RAMs" in core.notes[0]


def test_simulated_idle_energy_matches_extrapolation(core, metrics, small_clip):
    """Simulate every cycle of a third of a period."""
    simulator, driver = (
        core.workload.simulator,
        Driver(GateLevelBus(core.workload.simulator, "apb"), TINY),
    )
    asyncio.run(driver.start(small_clip.network.input, small_clip.view, Mode(32_768, rtc=True)))
    before = simulator.energy_fj
    simulator.run(HZ // 30)
    assert 3 * (simulator.energy_fj - before) / 1e6 == pytest.approx(
        metrics["phases"]["idle"], rel=0.01
    )


def test_handoff_files_match_metrics(core, metrics, asap7_files, tmp_path):
    verilog, sdc, saif = core.write_handoff(tmp_path)
    reads = []
    for file in asap7_files:
        (tmp_path / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
        reads.append(f"read_liberty -lib -ignore_miss_func {file.stem}")
    libraries = " ".join(f"-liberty {file.stem}" for file in asap7_files)
    checks = "hierarchy -check -top tritwave_core", f"stat -top tritwave_core {libraries}"
    log = run_yosys(tmp_path, *reads, f"read_verilog {verilog.name}", *checks)
    area = float(re.findall(r"Chip area for top module .*: ([\d.]+)", log)[-1])
    assert area == pytest.approx(metrics["area_um2"] - metrics["kinds"]["sram"]["area_um2"])
    assert "set clk_period 56818.182\n" in sdc.read_text()
    text, count = gzip.decompress(saif.read_bytes()).decode(), metrics["inferences"]
    assert text.count("(") == text.count(")") and f"(DURATION {count * 10**11})" in text
    toggles = {
        n: int(re.search(rf"\({n} .*\(TC (\d+)", text)[1])
        for n in ("clk", "frame_tick", "stream_tvalid")
    }
    events = round(count * metrics["events"])
    assert toggles == {
        "clk": count * 3_520_000,
        "frame_tick": count * 6,
        "stream_tvalid": 2 * events,
    }


@pytest.fixture
def report(small_clip, asap7_files, tmp_path, capsys):
    events = Events.join(small_clip.recording.chunks())
    np.savez(tmp_path / "clip.npz", t=events.t, x=events.x, y=events.y, p=events.on)
    save_network(small_clip.network, tmp_path / "net.safetensors")
    arguments = [
        tmp_path / "clip.npz",
        "--sensor=32x32",
        "--config=tiny",
        "--out",
        tmp_path / "out",
    ]
    arguments += [f"--liberty={file}" for file in asap7_files]

    def run(*options):
        status = main(
            ["report", *map(str, (*arguments, "--network", tmp_path / "net.safetensors", *options))]
        )
        return status, *capsys.readouterr()

    return run


def test_report_samples_inferences_and_accepts_sram_model(report, metrics, tmp_path):
    (tmp_path / "sram.toml").write_text("area_um2_per_bit = 1.014")
    status, out, _ = report(
        "--json", "--inferences=4", "--ticks=host", "--sram", tmp_path / "sram.toml"
    )
    actual = json.loads(out)
    assert (status, actual["inferences"], actual["mismatches"]) == (0, 4, 0)
    assert actual["energy_error_nj"] > 0 and actual["phases"]["idle"] < metrics["phases"]["idle"]
    assert actual["phases"]["layer 1"] == pytest.approx(metrics["phases"]["layer 1"], rel=0.2)
    sram = metrics["kinds"]["sram"]["area_um2"]
    assert actual["area_um2"] == pytest.approx(metrics["area_um2"] + 19 * sram)
    assert (tmp_path / "out/report.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--inferences=0", "1 or more"),
        ("--mhz=nan", "above 0"),
        ("--mhz=0.001", "raise --mhz"),
        ("--mhz=0.2", "use --ticks clk"),
        ("--liberty=nowhere.lib", "nowhere.lib: No such file"),
        ("--sram=nowhere.toml", "nowhere.toml"),
        ("--pdk=sg13g2", "not allowed with argument --liberty"),
        ("--fpga=ecp5", "takes no recording"),
        (f"--out={__file__}", "not a directory"),
    ],
)
def test_invalid_input_prints_one_line(report, option, message):
    status, out, error = report(option)
    assert (status, out, error.count("\n")) == (2, "", 1) and re.search(message, error)


@pytest.mark.parametrize(
    "bus", ["axi4lite", *(pytest.param(bus, marks=pytest.mark.slow) for bus in ("wishbone", "spi"))]
)
def test_other_library_bus_and_clocks_match_golden_scores(bus, small_clip, asap7_files, tmp_path):
    """Without a clock-gate cell or a full adder, and with only a latch that is open when low."""
    for file in asap7_files:
        text = gzip.decompress(file.read_bytes()).decode()
        banned = re.sub(r"(cell \((ICG|FA|DHL)\w+\) \{)", r"\1 dont_use : true;", text)
        banned = re.sub(r"clock_gating_integrated_cell.*", "", banned)
        (tmp_path / file.stem).write_text(banned)
    technology = load_technology(liberty=sorted(tmp_path.glob("*.lib")))
    assert technology.mapping.clock_gate is None
    base = replace(PRESETS["nano"], units=4, slice_channels=4, frames=4, memory_test=False)
    base = replace(base, bus=bus, separate_clocks=True, ports=("dvs128",))
    config = fit(small_clip.network, base)
    core = Measurement(config, small_clip.network, technology, HZ)
    assert core.measure_clip(small_clip, 4)["mismatches"] == 0
