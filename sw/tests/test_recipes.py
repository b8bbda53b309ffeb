"""Recipes and augmentation, neither of which needs torch."""

import numpy as np
import pytest

from tritwave_sw.datasets import DataSet, LabelledClip
from tritwave_sw.errors import InputError
from tritwave_sw.events.simulator import CLASSES
from tritwave_sw.network_file import load_network
from tritwave_sw.training.augment import Augmenter
from tritwave_sw.training.plan import make_plan
from tritwave_sw.training.quantised.recipe import load_task_recipe
from tritwave_sw.training.recipe import SHIPPED, Augment, load_recipe, read_recipe_table

STAGE = "[[stages]]\nepochs = 2\n"


@pytest.mark.parametrize("name", sorted(path.stem for path in SHIPPED.glob("*.toml")))
def test_every_shipped_recipe_makes_a_network(name):
    if "task" in read_recipe_table(name):
        assert load_task_recipe(name).stages
        return
    recipe = load_recipe(name)
    topology = recipe.float_network or recipe.network
    assert topology.build_skeleton(recipe.input, CLASSES).classes == CLASSES


def test_the_paper_recipe_is_table_one_on_the_published_schedule():
    recipe = load_recipe("paper")
    network = recipe.network.build_skeleton(recipe.input, CLASSES)
    assert sum(layer.weights.size for layer in network.layers) == 339_360
    first, second = recipe.stages
    assert (first.get_rate(0), first.get_rate(100)) == pytest.approx((0.01, 1e-5))
    assert [second.get_frozen_share(epoch) for epoch in (4.9, 5, 59, 105)] == [0, 0.2, 0.8, 1]
    assert [second.get_rate(epoch) for epoch in (0, 10, 15, 125)] == [5e-3, 1e-3, 5e-3, 1e-4]


def test_a_recipe_overrides_single_keys_of_its_base(tmp_path):
    (tmp_path / "mine.toml").write_text('base = "nmnist"\n[input]\nfps = 50\n')
    recipe = load_recipe(str(tmp_path / "mine.toml"))
    assert (recipe.input.fps, recipe.input.width) == (50, 34)
    assert recipe.stages == load_recipe("nmnist").stages


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "`stages` is missing"),
        ("stages = []", "last of the `stages`"),
        ("bach = 3\n" + STAGE, "did you mean `batch`"),
        ("version = 2\n" + STAGE, "version 2"),
        ('base = "mine.toml"', "its own `base`"),
        ('base = "papr"', "did you mean `paper`"),
        (STAGE + 'weights = "float"', "must have ternary weights"),
        (STAGE + 'weights = "inq"', "go together"),
        (STAGE + 'weights = "inq"\nfreeze = [[1, 0.5]]', "must reach 1"),
        (STAGE + "rates = [[1, 0.1], [0, 0.2]]", "must rise"),
        (STAGE + 'part = "cnn"', "must train the classifier"),
        (STAGE + "distil = 0.5", "no earlier one"),
        (STAGE + "[network]\nquiet = 9", "`quiet` must be from 0 to 8"),
        (STAGE + '[augment]\nmirror = [["a", "b"], ["a", "c"]]', "names a twice"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_recipe(str(tmp_path / "mine.toml"))


def samples(settings, grids, label=0, classes="abc", any_polarity=False, flip_polarity=0):
    augmenter, rng = Augmenter(settings, classes, any_polarity), np.random.default_rng(0)
    return [augmenter(grids, label, flip_polarity, rng) for _ in range(60)]


def test_mirror_and_reversal_relabel_a_circling_dot():
    """The dot is on the picture's left and goes anticlockwise; it brightens where it arrives."""
    grids = np.zeros((3, 2, 6), np.int8)
    grids[[0, 1, 2], [0, 1, 1], [0, 0, 1]] = 1
    default = load_recipe("default").augment
    settings = Augment(mirror=default.mirror, reverse=default.reverse)
    seen = set()
    for changed, label in samples(settings, grids, CLASSES.index("right_arm_clockwise"), CLASSES):
        _, y, x = np.nonzero(changed)
        turn = (x[1] - x[0]) * (y[2] - y[1]) - (y[1] - y[0]) * (x[2] - x[1])
        side = "right" if x[0] < 3 else "left"
        assert CLASSES[label] == f"{side}_arm_{'' if turn < 0 else 'counter_'}clockwise"
        assert changed.sum() == (3 if y[0] == 0 else -3)
        seen.add(label)
    assert len(seen) == 4


def test_relabelling_is_off_for_other_classes_and_says_so():
    augmenter = Augmenter(load_recipe("default").augment, ["cat", "dog"], False)
    assert not augmenter.mirrored and not augmenter.reversed
    assert "has no class `right_hand_wave`" in augmenter.notes[0]


def test_shifts_reach_their_limit_and_do_not_wrap():
    grids = np.zeros((1, 9, 9), np.int8)
    grids[0, 1, 4] = 1
    places = np.vstack([np.argwhere(moved[0]) for moved, _ in samples(Augment(shift=3), grids)])
    assert (places.min(0).tolist(), places.max(0).tolist()) == ([0, 1], [4, 7])


def test_polarity_is_stripped_from_some_samples_only_where_asked():
    grids = -np.ones((1, 2, 2), np.int8)
    assert {int(g.sum()) for g, _ in samples(Augment(), grids)} == {-4}
    assert {int(g.sum()) for g, _ in samples(Augment(), grids, any_polarity=True)} == {-4, 4}


def test_a_tenth_of_the_pixels_flip():
    flipped = [g < 0 for g, _ in samples(Augment(), np.ones((4, 9, 9), np.int8), flip_polarity=0.1)]
    assert np.mean(flipped) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("geometry", [{}, {"rotate": 20, "zoom": 0.2, "warp": 1}])
def test_augmenting_gives_trits_and_leaves_the_clip_alone(geometry):
    grids = np.random.default_rng(0).integers(-1, 2, (3, 8, 10), np.int8)
    grids.flags.writeable = False
    for changed, _ in samples(Augment(shift=20, drop=0.5, invert=True, **geometry), grids):
        assert (changed.shape, changed.dtype) == (grids.shape, np.int8)
        assert np.abs(changed).max() <= 1


def test_an_initial_network_can_be_given_another_stride():
    recipe, init = load_recipe("gesture-15"), load_network("gesture")
    network = make_plan(recipe, init=init).network
    assert (network.input.stride, network.span, init.input.stride) == (2, 16, 3)
    with pytest.raises(InputError, match="needs --init"):
        make_plan(recipe)


def test_noise_reaches_half_of_samples_up_to_its_rate():
    results = samples(Augment(noise_hz=3), np.zeros((4, 64, 64), np.int8))
    densities = np.array([np.abs(grids).mean() for grids, _ in results])
    assert 0.3 < (densities > 0).mean() < 0.7
    assert 0.06 < densities.max() < 0.105  # 3 Hz at 30 fps fires a tenth of the pixels


def make_dataset(*classes):
    clips = tuple(LabelledClip(name, name, None, open=None) for name in classes)
    return DataSet(classes, clips, (), "none", has_own_split=False)


def test_fine_tuning_keeps_rejection_with_simulated_background():
    init = load_network("gesture")
    plan = make_plan(load_recipe("fine-tune"), make_dataset("a", "b"), init)
    assert plan.network.classes == ("a", "b", "background")
    assert plan.network.rejection == init.rejection
    assert {clip.label for clip in plan.background} == {"background"}


def test_kept_classes_are_replayed_from_the_simulator():
    init = load_network("gesture")
    plan = make_plan(load_recipe("fine-tune"), make_dataset("salute"), init, keep_classes=True)
    assert plan.network.classes == (*init.classes, "salute")
    assert plan.network.rejection == init.rejection
    assert {clip.label for clip in plan.replay + plan.background} == set(init.classes)


def test_training_only_class_is_neither_mirrored_nor_reversed():
    grids = np.eye(4, dtype=np.int8)[:, None]
    augmenter = Augmenter(Augment(mirror=(("a", "b"),), reverse=()), "ab", any_polarity=False)
    for seed in range(20):
        augmented, label = augmenter(grids, 2, 0, np.random.default_rng(seed))
        assert label == 2 and np.array_equal(augmented, grids)


def test_background_directory_becomes_background_class():
    plan = make_plan(load_recipe("gesture"), make_dataset("Background", "wave"))
    assert plan.network.rejection.background == "Background" and not plan.background


def test_network_without_background_data_has_no_background_class():
    network = make_plan(load_recipe("default"), make_dataset("a", "b")).network
    assert network.classes == ("a", "b") and network.rejection.background is None
