"""The integer rule of prototype learning, against values computed by hand."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.network import (
    Classifier,
    Conv1d,
    FrameInput,
    Learning,
    Network,
    Rejection,
)
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.reference import golden
from tritwave_sw.reference.decision import decide_steps
from tritwave_sw.reference.prototypes import PrototypeTable, merge_window, score_prototype


def create_network(**rejection):
    """The embedding is the sum of two frames of three pixels; the scores sum pixels 0 and 1."""
    thresholds = np.zeros(3, np.int32), np.ones(3, np.int32)
    identity = Conv1d(np.eye(3, dtype=np.int8)[..., None], *thresholds)
    classifier = Classifier(np.eye(2, 3, dtype=np.int8)[..., None].repeat(2, 2))
    encoder = FrameInput(frames=1, stride=1, width=3, height=1, downsample=False)
    rejection = Rejection(background="rest", votes=1, **rejection)
    return Network(encoder, (identity, classifier), ("wave", "rest"), "", rejection, Learning(5))


def run_frames(network, rows, table=None):
    steps = golden.run(network, np.array(rows, np.int8)[:, None], table)
    return list(decide_steps(network, steps))


def teach_entry(network, table, index, rows):
    table.start_example(index, len(rows) - 1)
    run_frames(network, rows, table)


def read_state(table):
    return table.prototypes.tolist(), table.counts.tolist()


@pytest.mark.parametrize(
    ("shift", "distance"), [(7, 1 + 0 + 4), (6, 1 + 1 + 8), (0, 64 + 64 + 511)]
)
def test_score_rounds_each_difference_half_up(shift, distance):
    embedding, prototype = np.array([1, 1, -2]), np.array([64, 192, 255])
    assert score_prototype(embedding, prototype, 10, shift) == 10 - distance


def test_merge_divides_by_next_power_of_two():
    prototype, count, history = np.array([77]), 0, []
    for value in (2, -1, 1, 0, -2):
        prototype, count = merge_window(np.array([value]), prototype, count)
        history.append((*prototype.tolist(), count))
    assert history == [(256, 1), (64, 2), (80, 3), (60, 4), (21, 5)]


def test_saturated_count_keeps_prototype_near_mean():
    embeddings = np.random.default_rng(0).integers(-8, 9, (1000, 32)).clip(np.arange(-8, 8, 0.5), 8)
    prototype, count = np.zeros(32, np.int32), 0
    for embedding in embeddings.astype(np.int32):
        prototype, count = merge_window(embedding, prototype, count)
    assert count == 127
    assert np.abs(prototype / 128 - embeddings.astype(int).mean(0)).mean() < 0.3


def test_background_windows_are_learned_and_then_wake_the_host():
    network, motion = create_network(wake_classes=("wave",)), [[0, 1, -1]] * 3
    table = PrototypeTable(network, 3)
    assert [decision.winner for decision in run_frames(network, motion, table)] == [None, None]
    teach_entry(network, table, 1, motion)
    assert (table.learned, table.is_learning) == (True, False)
    assert read_state(table) == ([[0, 0, 0], [0, 256, -256], [0, 0, 0]], [0, 2, 0])
    first, _ = run_frames(network, motion, table)
    assert (first.scores[3], first.winner, first.wakeup) == (5, 3, True)
    assert run_frames(network, [[1, 0, 1]] * 2, table)[0].winner == 0
    table.delete_entry(1)
    assert run_frames(network, motion, table)[0].scores.tolist() == [0, 2]


def test_window_is_scored_before_it_is_merged():
    network = create_network()
    table = PrototypeTable(network, 1)
    table.start_example(0, 2)
    decisions = run_frames(network, [[0, 0, 1]] * 2 + [[1, 0, 1]] * 3, table)
    assert [decision.scores[2:].tolist() for decision in decisions] == [[], [4], [3], [3]]
    assert read_state(table) == ([[64, 0, 256]], [2])


@pytest.mark.parametrize("skip_idle", [False, True])
def test_failed_example_raises_flag_and_changes_nothing(skip_idle):
    network = create_network(min_activity=2, skip_idle=skip_idle)
    table = PrototypeTable(network, 1)
    table.load_entry(0, np.array([1, 2, 3]), 4)
    teach_entry(network, table, 0, [[1, 0, 0]] * 4)
    assert (table.no_activity, table.table_full) == (True, False)
    teach_entry(network, table, 1, [[1, 1, 1]] * 4)
    assert (table.table_full, table.learned) == (True, False)
    assert read_state(table) == ([[1, 2, 3]], [4])


def test_exported_network_keeps_scores_through_file(tmp_path):
    network = create_network(wake_classes=("wave",))
    table = PrototypeTable(network, 3)
    teach_entry(network, table, 0, [[0, 1, -1]] * 3)
    teach_entry(network, table, 2, [[-1, 0, 1], [-1, 0, 0], [-1, 1, 0]])
    save_network(table.export_network(["push", "unused", "pull"]), tmp_path / "network")
    loaded = load_network(tmp_path / "network")
    assert loaded.classes == ("wave", "rest", "push", "pull")
    assert loaded.rejection.wake_classes == ("wave", "push", "pull")
    assert loaded.learning.prototypes.tolist() == [[0, 256, -256], [-256, 64, 64]]
    assert run_frames(loaded, [[-1, 0, 0]] * 2)[0].scores.tolist() == [-2, 0, -1, 5]


@pytest.mark.parametrize(
    ("prototypes", "counts", "message"),
    [
        ([[0, 0]], [1], "2 channels, but the embedding has 3"),
        ([[0, 257, 0]], [1], "from -256 to 256"),
        ([[0, 0, 0]], [0], "count"),
        ([[0, 0, 0]], [1, 1], "one row for each class"),
        ([[0, 0, 0]] * 2, [1, 1], "4 scores, but 3 classes"),
    ],
)
def test_invalid_prototypes_are_rejected(prototypes, counts, message):
    with pytest.raises(InputError, match=message):
        learning = Learning(5, 7, np.array(prototypes, np.int32), np.array(counts, np.int32))
        replace(create_network(), classes=("wave", "rest", "push"), stored_learning=learning)
