"""The folded network gives exactly the trained model's outputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tritwave_sw.network import Conv1d, Conv2d, FrameInput
from tritwave_sw.network_file import load_network
from tritwave_sw.reference import golden
from tritwave_sw.training.recipe import Stage
from tritwave_sw.training.topology import Spatial, Temporal, Topology

torch = pytest.importorskip("torch")

from tritwave_sw.training.block import EPSILON, Block  # noqa: E402
from tritwave_sw.training.model import Model  # noqa: E402
from tritwave_sw.training.weights import Weights  # noqa: E402

CHANNELS = 6
PAIR = st.tuples(st.integers(1, 2), st.integers(1, 2))
POOLING = st.sampled_from(["max", "average"])
GAMMA = st.sampled_from([0.0, -0.0, 1e-30, -1e-30, 1e-7, -1e-7, 1e9, -1e9]) | st.floats(-3, 3)
OFFSET = st.sampled_from([0, 0.5, -0.5]) | st.floats(-2, 2)
VARIANCE = st.sampled_from([0, 1e-12]) | st.floats(0.1, 50)
NORMS = st.lists(st.tuples(GAMMA, OFFSET, OFFSET, VARIANCE), min_size=CHANNELS, max_size=CHANNELS)
LOUD = np.ones(CHANNELS, np.int32)


def draw_trits(*shape, seed=0):
    return np.random.default_rng(seed).integers(-1, 2, shape, np.int8)


def create_block(layer, norms):
    torch.manual_seed(0)
    block = Block(layer).eval().requires_grad_(False)
    targets = block.gamma, block.beta, block.mean, block.variance
    for target, values in zip(targets, torch.tensor(norms).T, strict=True):
        target.copy_(values)
    return block


def run_block(block, x):
    return block(torch.tensor(x[None]).float())[0].numpy()


@given(
    NORMS,
    st.tuples(st.integers(1, 4), st.integers(1, 4)),
    PAIR,
    st.sampled_from(["same", "valid"]),
    PAIR,
    POOLING,
)
def test_conv2d_folds_exactly(norms, kernel, stride, padding, pool, pooling):
    layer = Conv2d(draw_trits(CHANNELS, 2, *kernel), LOUD, LOUD, stride, padding, pool, pooling)
    block, x = create_block(layer, norms), draw_trits(2, 15, 14)
    assert np.array_equal(golden.apply_layers([block.fold()], x)[0], run_block(block, x))


@given(NORMS, st.integers(1, 4), st.integers(1, 5))
def test_conv1d_folds_exactly(norms, taps, dilation):
    layer = Conv1d(draw_trits(CHANNELS, 5, taps), LOUD, LOUD, dilation)
    block, x = create_block(layer, norms), draw_trits(5, 24)
    assert np.array_equal(golden.apply_layers([block.fold()], x)[0], run_block(block, x))


@given(NORMS, POOLING)
def test_fold_equals_convolution_norm_pooling(norms, pooling):
    layer = Conv2d(draw_trits(CHANNELS, 2, 3, 3), LOUD, LOUD, pool=(2, 2), pooling=pooling)
    block, x, functional = create_block(layer, norms), draw_trits(2, 12, 12), torch.nn.functional
    # The block's statistics are of pooled sums, whose weights have the sign of gamma.
    terms = 4 if pooling == "average" else 1
    gamma, beta, mean, variance = torch.tensor(norms).float().double().T
    mean = torch.where(gamma < 0, -mean, mean) / terms
    z = functional.conv2d(torch.tensor(x[None]).double(), block.weights().double(), padding=1)
    z = functional.batch_norm(z, mean, variance, gamma * terms, beta, eps=EPSILON)
    z = (functional.max_pool2d if pooling == "max" else functional.avg_pool2d)(z, 2)[0].numpy()
    clear = np.abs(np.abs(z) - 0.5) > 1e-5  # of rounding: the next test has the ties
    folded = golden.apply_layers([block.fold()], x)[0]
    assert np.array_equal(folded[clear], z.round().clip(-1, 1)[clear])


@pytest.mark.parametrize("pooling", ["max", "average"])
@pytest.mark.parametrize("sign", [1, -1])
def test_sum_equal_to_threshold_gives_upper_trit(monkeypatch, sign, pooling):
    monkeypatch.setattr("tritwave_sw.training.block.EPSILON", 0)
    layer = Conv2d(draw_trits(CHANNELS, 2, 3, 3), LOUD, LOUD, pool=(2, 2), pooling=pooling)
    block, x = create_block(layer, [(sign / 4, 0.0, 1.0, 1.0)] * CHANNELS), draw_trits(2, 32, 32)
    folded = block.fold()
    assert (set(folded.lo), set(folded.hi)) == ({-1}, {3})
    assert {-1, 3} <= set(golden.pool(golden.conv2d(x, folded), folded).flat)
    assert np.array_equal(golden.apply_layers([folded], x)[0], run_block(block, x))


@given(NORMS)
def test_thresholds_stay_within_accumulator_bound(norms):
    folded = create_block(Conv2d(draw_trits(CHANNELS, 2, 3, 3), LOUD, LOUD), norms).fold()
    reach = np.abs(folded.weights).sum((1, 2, 3))
    assert (folded.lo >= -reach).all() and (folded.hi <= reach + 1).all()


@given(NORMS)
def test_zero_preserving_layer_stays_zero_preserving(norms):
    layer = Conv2d(draw_trits(CHANNELS, 2, 3, 3), -LOUD, LOUD)
    block = create_block(layer, [(gamma, beta, 0, variance) for gamma, beta, _, variance in norms])
    block.constrain()
    assert block.fold().quiet


def test_float_weights_are_not_folded():
    block = Block(Conv2d(draw_trits(CHANNELS, 2, 3, 3), LOUD, LOUD))
    block.weights.mode = "float"
    with pytest.raises(ValueError, match="ternary"):
        block.fold()


def compute_both_scores(model, network, seed):
    stage = network.input
    frames = draw_trits(network.span, *stage.shape[1:], seed=seed)
    windows = torch.tensor(frames).unfold(0, stage.frames, stage.stride).movedim(-1, 1)
    *_, last = golden.run(network, frames)
    return model.eval()(windows[None].float()).scores[0].tolist(), last.scores.tolist()


@pytest.mark.parametrize(
    "topology",
    [
        Topology((Spatial(5), Spatial(7, pool=(4, 4))), (Temporal(6), Temporal(4, 3, 2)), 5, 1),
        Topology((Spatial(5, stride=(2, 1), pooling="average"),), (), 1),
        Topology((Spatial(5, (2, 4), pool=(8, 8), pooling="average"),), (), 3),
    ],
)
def test_model_folds_exactly(topology):
    torch.manual_seed(0)
    model = Model(topology.build_skeleton(FrameInput(frames=3, width=16, height=16), "abc"))
    for seed in range(40):
        model(torch.tensor(draw_trits(4, topology.steps, 3, 8, 8, seed=seed)).float())
    for seed in range(5):
        trained, folded = compute_both_scores(model, model.fold(), seed)
        assert trained == folded


@pytest.mark.parametrize("name", ["gesture", "nmnist"])
def test_adopt_inverts_fold(name):
    network = load_network(name)
    model = Model(network)
    model.adopt(network, torch.tensor(draw_trits(2, network.steps, *network.input.shape)).float())
    adopted, original = compute_both_scores(model, network, seed=1)
    assert adopted == original
    for before, after in zip(network.layers, model.fold().layers, strict=True):
        assert all(np.array_equal(v, vars(after)[key]) for key, v in vars(before).items())


@given(NORMS, st.integers(1, 4))
def test_dead_zone_folds_to_thresholds_outside_it(norms, dead_zone):
    block = create_block(Conv2d(draw_trits(CHANNELS, 4, 3, 3), -LOUD, LOUD), norms)
    block.mean.zero_()
    block.dead_zone = dead_zone
    block.constrain()
    layer = block.fold()
    assert (layer.lo <= -dead_zone).all() and (layer.hi > dead_zone).all()


def test_stage_fixes_only_leading_layers():
    model = Model(load_network("nmnist"))
    model.configure(Stage(1, fixed_layers=2))
    assert [block.gamma.requires_grad for block in model.blocks] == [False] * 2 + [True] * 3
    model.configure(Stage(1))
    assert all(block.gamma.requires_grad for block in model.blocks)


def test_latent_limit_restores_weights_that_an_outlier_rounds_to_zero():
    weights = Weights((1, 8))
    weights.latent.data = torch.tensor([[50.0, 1, -1, 1, -1, 1, -1, 0]])
    assert weights().tolist() == [[1, 0, 0, 0, 0, 0, 0, 0]]
    for _ in range(5):
        weights.clamp_latent(2.2)
    assert weights().tolist() == [[1, 1, -1, 1, -1, 1, -1, 0]]
