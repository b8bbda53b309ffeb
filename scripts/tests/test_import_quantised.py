"""Ordinary Brevitas models. Expected scores come from PyTorch, never from the ONNX file."""

import json
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pytest
from brevitas import nn as qnn
from torch import nn

from tritwave import open_clip, simulate_gesture
from tritwave.cli import main
from tritwave_hw.compiler.fit import fit
from tritwave_hw.config import PRESETS
from tritwave_sw.errors import InputError
from tritwave_sw.images import Images
from tritwave_sw.images.clip import open_image_clip
from tritwave_sw.importing.qonnx import read_qonnx
from tritwave_sw.importing.quantised.inputs import InputOptions
from tritwave_sw.importing.quantised.samples import encode_windows
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.ir.quantised import StateSpace, StreamingConv
from tritwave_sw.network_file import load_network
from tritwave_sw.reference.quantised import compute_outputs
from tritwave_tb.cosim.runner import Bench, build_case

from .brevitas_models import (
    CASES,
    CONVERSION_CASES,
    SAMPLE_COUNT,
    Case,
    create_cnv,
    create_conv,
    create_head,
    export_case,
)

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def import_case(tmp_path_factory):
    directory = tmp_path_factory.mktemp("models")

    @cache
    def import_(name):
        path = directory / f"{name}.onnx"
        case = (CASES | CONVERSION_CASES)[name]
        samples, scores = export_case(case, path)
        model = read_qonnx(path, None, InputOptions(**case.options))
        if len(case.shape) == 2 and model.window_count > 1:
            samples = samples.mT
        return model, samples.reshape(SAMPLE_COUNT, -1, *model.network.input.shape), scores

    return import_


def measure_score_error(network, samples, expected):
    """Return each sample's largest error, as a share of the scores' range, after the best fit."""
    inputs = np.stack([encode_windows(windows, network.input) for windows in samples])
    actual = compute_outputs(network.graph, inputs)[:, -1]
    assert len(np.unique(actual, axis=0)) > SAMPLE_COUNT // 2
    gain, offset = np.polyfit(actual.ravel(), expected.ravel(), 1)
    assert gain > 0
    return abs(gain * actual + offset - expected).max(1) / np.ptp(expected)


@pytest.mark.parametrize("name", CASES | CONVERSION_CASES)
def test_scores_match_pytorch(import_case, name):
    case, (model, samples, expected) = (CASES | CONVERSION_CASES)[name], import_case(name)
    network, agreement = model.network, model.check()
    errors = measure_score_error(network, samples, expected)
    assert isinstance(network.input, ImageInput) == case.is_image
    assert (len(network.layers), agreement.is_exact) == (case.layer_count, case.is_exact)
    assert errors.max() < 1e-4 if case.is_exact else errors.mean() < 0.02


@pytest.mark.parametrize("activation", [nn.Tanh, nn.Sigmoid])
def test_non_uniform_thresholds_are_refused(activation, tmp_path):
    def create_model():
        quantiser = qnn.QuantIdentity(bit_width=4)
        return nn.Sequential(create_conv(3, 4), activation(), quantiser, *create_head(64))

    export_case(Case(create_model, (3, 4, 4), 2), tmp_path / "model.onnx")
    with pytest.raises(InputError, match="thresholds are not equally spaced"):
        read_qonnx(tmp_path / "model.onnx", None, InputOptions())


def test_single_score_keeps_its_sign(tmp_path):
    case = Case(lambda: nn.Sequential(*create_head(16, 1), nn.BatchNorm1d(1)), (16,), 1)
    samples, expected = export_case(case, tmp_path / "model.onnx")
    network = read_qonnx(tmp_path / "model.onnx", None, InputOptions()).network
    actual = compute_outputs(network.graph, samples.reshape(-1, 1, *network.input.shape))[:, -1]
    assert set(np.sign(expected).flat) == {-1, 1}
    np.testing.assert_array_equal(np.sign(actual), np.sign(expected))


def test_temporal_and_depthwise_layers_keep_their_form(import_case):
    dense, depthwise, _ = import_case("streaming")[0].network.layers
    assert type(dense) is type(depthwise) is StreamingConv
    assert (depthwise.weights.shape, depthwise.dilation, depthwise.residual) == ((6, 1, 2), 3, 0)
    layer = import_case("state space")[0].network.layers[1]
    assert (type(layer), layer.decays) == (StateSpace, (0, 1, 3))
    assert import_case("separable on events")[0].network.layers[2].weights.shape == (6, 1, 3, 3)


@pytest.mark.parametrize("index", [0, 2, 3, 6])
def test_check_detects_one_wrong_channel(import_case, index):
    model, _, _ = import_case("resnet")
    layers = list(model.network.layers)
    layers[index] = replace(layers[index], weights=layers[index].weights.copy())
    layers[index].weights[1] *= -1
    with pytest.raises(InputError, match=f"in layer {index + 1},"):
        replace(model, network=replace(model.network, layers=tuple(layers))).check()


def assert_rtl_matches(clips):
    """Run all `clips` on one core, which has room for each network."""
    first, *others = (clip.network for clip in clips)
    bench = Bench(fit(first, PRESETS["tiny"], *others))
    outcomes = list(bench.run([build_case(clip, bench, "stream") for clip in clips]))
    assert [outcome.difference for outcome in outcomes] == [None] * len(clips)
    assert all(
        len(outcome.scores) == clip.inferences > 0
        for outcome, clip in zip(outcomes, clips, strict=True)
    )


def open_first_sample(model, samples):
    return open_image_clip(Images.from_frames("sample", samples[0]), model.network)


def test_image_models_match_on_rtl(import_case):
    names = (name for name, case in CASES.items() if case.is_image)
    assert_rtl_matches([open_first_sample(*import_case(name)[:2]) for name in names])


@pytest.mark.slow
def test_event_models_match_on_rtl(import_case):
    recording = simulate_gesture("arm_roll", seconds=1)
    names = (name for name, case in CASES.items() if not case.is_image)
    assert_rtl_matches([open_clip(recording, import_case(name)[0].network) for name in names])


@pytest.mark.slow
def test_full_size_cnv_matches_pytorch_and_rtl(tmp_path):
    clips = []
    for bits in (1, 2):
        path = tmp_path / f"cnv{bits}.onnx"
        samples, expected = export_case(Case(partial(create_cnv, bits, 1), (3, 32, 32), 9), path)
        model = read_qonnx(path, None, InputOptions())
        assert model.check().is_exact
        assert measure_score_error(model.network, samples[:, None], expected).max() < 1e-4
        clips.append(open_first_sample(model, samples[:, None]))
    assert_rtl_matches(clips)


def test_command_reports_pixel_range_and_refuses_short_input(import_case, tmp_path, capsys):
    model, samples, _ = import_case("streaming")
    arguments = ["import", str(model.path), "--out", str(tmp_path / "network")]
    assert main([*arguments, "--pixel-range", "-1", "1"]) == 0
    assert "reads pixels as -1 to 1" in capsys.readouterr().out
    np.save(tmp_path / "short.npy", samples[0, 1:])
    assert main([*arguments, "--check", str(tmp_path / "short.npy")]) == 2
    assert "short.npy has fewer frames" in capsys.readouterr().err
    assert main(["import", "."]) == 2


def test_command_imports_and_checks_images(import_case, tmp_path, capsys):
    model, samples, _ = import_case("tfc w1a1")
    np.save(tmp_path / "digits.npy", samples[:, 0])
    arguments = ["import", str(model.path), "--out", str(tmp_path / "network"), "--json"]
    capsys.readouterr()
    assert main([*arguments, "--check", str(tmp_path / "digits.npy")]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["input"], report["exact"], report["checked_inputs"]) == ("image", True, 40)
    assert load_network(tmp_path / "network").input.shape == (1, 8, 8)
    for options, message in [
        ("--input-shape 1 8 9", "its input has 64 values"),
        ("--pixel-range 0 1 2", "pairs of finite numbers"),
        ("--pixel-range 0 1 0 1", "has 2 pairs"),
        ("--pixel-range -1 0", "does not depend on its input"),
        ("--pixel-range 0 1 --input events", "applies to images"),
    ]:
        assert main([*arguments, *options.split()]) == 2
        assert message in capsys.readouterr().err
