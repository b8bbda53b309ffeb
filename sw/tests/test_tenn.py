"""TENNs as they are trained: sparse bins, streams, the exact fold, and the float baseline."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial import Chebyshev, Legendre

from tritwave_sw.clip import scan_recording
from tritwave_sw.datasets import LabelledClip
from tritwave_sw.datasets.event_cache import load_cached_events
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, Recording
from tritwave_sw.events.simulator import CLASSES
from tritwave_sw.frames.builder import build_counts, build_frames
from tritwave_sw.frames.counts import Binned, count_events, encode_polynomial_windows
from tritwave_sw.frames.views import ViewOptions
from tritwave_sw.ir.polynomial import PolynomialInput
from tritwave_sw.network import FrameInput
from tritwave_sw.reference import golden
from tritwave_sw.training.augment import Augmenter
from tritwave_sw.training.baselines.float_network import FloatTopology
from tritwave_sw.training.recipe import Augment, Stream, load_recipe
from tritwave_sw.training.topology import Spatial, Temporal, Topology

torch = pytest.importorskip("torch")

from tritwave_sw.training.baselines.float_model import FloatModel, load_float, save_float  # noqa: E402
from tritwave_sw.training.baselines.polynomial_conv import (  # noqa: E402
    PolynomialConv,
    evaluate_polynomials,
    integrate_bins,
)
from tritwave_sw.training.batches import UNKNOWN, Batches  # noqa: E402
from tritwave_sw.training.model import Model  # noqa: E402

MIX = (1, 0, 0), (0, 1, 0), (2, -1, 1)
ENCODER = PolynomialInput(960, 6, 6, 16, 12, clip=2, mix=MIX, lo=(-1, -6, -9), hi=(3, 5, 12))
SMALL = FloatTopology(((4, 8), (8, 12)), full=1, kernel_ms=40, degree=2, hidden=8)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path))
    monkeypatch.setenv("TRITWAVE_CACHE", str(tmp_path))
    torch.manual_seed(0)


def create_noise_clip(events=12_000, microseconds=100_000):
    """A clip that begins before its labelled start, on a sensor that is larger than the grid."""
    rng = np.random.default_rng(0)
    x, y = (rng.integers(size, size=events, dtype=np.uint16) for size in (18, 12))
    t = np.sort(rng.integers(microseconds, size=events))
    chunks = [Events(t, x, y, rng.random(events) < 0.6)[part] for part in np.s_[:999, 999:]]
    recording = Recording("noise", chunks.__iter__, (18, 12), start_us=777)
    return LabelledClip("noise", "a", None, lambda: recording)


def build_dense(build, encoder, options=None):
    recording = create_noise_clip().open()
    view, _, _ = scan_recording(recording, encoder, options or ViewOptions())
    return np.array(list(build(recording, encoder, view)))


@pytest.mark.parametrize("change", [{}, {"off_weight": 1, "clip": 1}, {"downsample": False}])
def test_cached_events_match_golden_windows(change):
    encoder, options = replace(ENCODER, **change), ViewOptions(flip_x=True)
    (clip,), bins = (
        load_cached_events([create_noise_clip()], encoder, options),
        build_dense(build_frames, encoder, options),
    )
    assert len(clip) == len(bins)
    expected = [golden.encode_polynomial(window, encoder) for window in np.split(bins[5:65], 10)]
    windows = encode_polynomial_windows(Binned.join([clip[5:21], clip[21:65]]), encoder)
    assert np.array_equal(np.moveaxis(windows, -1, 1), expected)
    assert set(np.unique(expected)) == {-1, 0, 1}
    each = build_dense(build_counts, encoder, options)[5:65]
    assert np.array_equal(np.moveaxis(count_events(clip[5:65], encoder), -1, 1), each)
    assert each.max() > encoder.clip


def test_no_events_give_zero_windows():
    nothing = Binned((12, 12, 16), *(np.zeros(0, kind) for kind in "ll?"))
    assert np.array_equal(encode_polynomial_windows(nothing, ENCODER), np.zeros((2, 6, 8, 3)))


def test_truncated_cache_file_is_rebuilt():
    (clip,) = load_cached_events([create_noise_clip()], ENCODER)
    content = clip.path.read_bytes()
    clip.path.write_bytes(content[:-80])
    assert load_cached_events([create_noise_clip()], ENCODER)[0].path.read_bytes() == content


def test_event_and_grid_augmentation_match():
    grids = np.random.default_rng(0).integers(-1, 2, (4, 5, 6), np.int8)
    bins, pixels = grids.reshape(4, -1).nonzero()
    events = Binned(grids.shape, bins, pixels, grids[grids != 0] > 0)
    settings = Augment(invert=True, mirror=(("a", "b"),), reverse=(("a", "c"),))
    augmenter, labels = Augmenter(settings, "abc", any_polarity=True), set()
    for seed in range(30):
        expected, label = augmenter(grids, 0, 0, np.random.default_rng(seed))
        changed, same = augmenter.events(events, 0, 0, np.random.default_rng(seed))
        off, on = np.moveaxis(count_events(changed, FrameInput(30, 1, 1, 6, 5, False)), -1, 0)
        assert same == label and np.array_equal(on - off, expected)
        labels.add(label)
    assert labels == {0, 1, 2}


def test_stream_labels_start_after_settle_time():
    clips = [(np.full((9, 1, 1), value, np.int8), value + 1) for value in (-1, 0, 1)]
    encoder, stream = FrameInput(10, 3, 2, 1, 1, False), Stream(0.4, 2, settle=0.2)
    batches = Batches(clips, encoder, 4, 200, (0,), stream=stream)
    samples, labels = batches[0]
    newest, known = batches.unfold_windows(samples)[0, 3:, :, 0, 0], labels != UNKNOWN
    assert torch.equal(newest[known] + 1, labels[known, None].expand(-1, 3).to(torch.int8))
    assert 0.6 < known.float().mean() < 0.85  # segments have 4 to 9 frames, of which 2 settle
    short = Batches(clips, encoder, 1, 2, (0,), stream=Stream(0.4, 0.4, settle=0.4))
    assert short[0][1][-1] != UNKNOWN


@pytest.mark.parametrize(
    "topology",
    [
        Topology(
            (Spatial(5, taps=2), Spatial(6), Spatial(7, taps=3), Spatial(8, pool=(3, 4))),
            (Temporal(6),),
            3,
            quiet=2,
        ),
        Topology((Spatial(5), Spatial(4, taps=4)), (), 1),
    ],
)
def test_stream_model_folds_exactly(topology):
    model, bins = Model(topology.build_skeleton(ENCODER, "abc")), build_dense(build_frames, ENCODER)
    (clip,) = load_cached_events([create_noise_clip()], ENCODER)
    stream = (
        torch.tensor(encode_polynomial_windows(clip[0:90], ENCODER)).movedim(-1, 1)[None].float()
    )
    for _ in range(40):
        model(stream)
    network = model.fold()
    folded = [step.scores for step in golden.run(network, bins[:90]) if step.scores is not None]
    assert np.array_equal(model.eval()(stream).scores.detach(), folded)
    assert len(np.unique(folded, axis=0)) > 5
    apart = stream[0].unfold(0, network.steps, 1).movedim(-1, 1)
    assert np.array_equal(model(apart).scores.detach(), folded)


def test_polynomial_families_match_definitions():
    x = np.linspace(-1, 1, 9)
    for family, kind in (("chebyshev", Chebyshev), ("legendre", Legendre)):
        bases = [kind.basis(degree) for degree in range(7)]
        assert np.allclose(evaluate_polynomials(family, 6, x), [basis(x) for basis in bases])
        assert np.allclose(integrate_bins(family, 6, 8), [np.diff(b.integ()(x)) for b in bases])
    # Jacobi's are orthogonal under (1 - x * x) ** -0.25, which for x = cos(angle) is this weight.
    angle = (np.arange(20_000) + 0.5) * np.pi / 20_000
    values = evaluate_polynomials("jacobi", 4, np.cos(angle))
    products = values * np.sqrt(np.sin(angle)) @ values.T / len(angle)
    assert np.allclose(products, np.diag(np.diag(products)), atol=1e-6)


@pytest.mark.parametrize("mode", ["buffer", "recurrent"])
@pytest.mark.parametrize(("groups", "hop"), [(1, 1), (4, 3), (2, 7), (1, 9)])
def test_streaming_modes_match_batch_output(mode, groups, hop):
    layer, x = PolynomialConv(4, 8, 7, 3, "chebyshev", groups), torch.randn(2, 4, 30, 5)
    step = layer.create_stepper(mode, hop)
    streamed = torch.cat([step(part) for part in x.split([1, 1, 3, 11, 1, 13], 2)], 2)
    torch.testing.assert_close(streamed, layer(x)[:, :, ::hop])


def test_float_recipe_has_published_size():
    recipe = load_recipe("tenn-float")
    network = recipe.float_network.build_skeleton(recipe.input, CLASSES[:10])
    assert (network.input.shape, network.taps, network.span) == ((2, 128, 128), 10, 46)
    assert round(sum(p.numel() for p in FloatModel(network).parameters()), -3) == 192_000


def create_small_model(bins):
    model = FloatModel(SMALL.build_skeleton(FrameInput(100, width=16, height=16), ("a", "b", "c")))
    for _ in range(30):
        model(bins[None])
    return model.eval()


@pytest.mark.parametrize(("mode", "chunk"), [("buffer", 1), ("buffer", 5), ("recurrent", 1)])
def test_float_network_stream_matches_batch_output(mode, chunk):
    bins = torch.poisson(torch.rand(20, 2, 8, 8))
    model = create_small_model(bins)
    streamed = torch.stack(list(model.stream(bins.numpy(), mode, chunk)))
    torch.testing.assert_close(streamed, model(bins[None]).logits)
    assert len(streamed) == 20 - 6 and streamed.std(0).min() > 1e-3


def test_bin_size_changes_without_retraining(tmp_path):
    phase = torch.rand(2, 8, 8) * 2 * np.pi

    def wave(fps):
        """Counts whose rate swings at 2 Hz. The newest output is for 0.5 s on any grid."""
        seconds = (torch.arange(fps // 2) + 0.5) / fps
        return (1 + torch.sin(4 * np.pi * seconds.view(-1, 1, 1, 1) + phase)) * 100 / fps

    model = create_small_model(wave(100))
    save_float(model, tmp_path / "float")
    logits = model(wave(100)[None]).logits
    finer = load_float(tmp_path / "float", fps=200)
    assert finer.network.taps == 8
    error = (finer(wave(200)[None]).logits[-1] - logits[-1]).abs().max()
    assert error < 0.2 * (logits - logits[-1]).abs().max()
    with pytest.raises(InputError, match="whole number of time bins"):
        load_float(tmp_path / "float", fps=30)
