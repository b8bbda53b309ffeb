"""The key tables of network files, checkpoints and float network files."""

import json
from dataclasses import fields

import pytest
from safetensors import deserialize, safe_open

from tritwave_sw.errors import InputError
from tritwave_sw.ir.polynomial import PolynomialInput
from tritwave_sw.ir.registry import OPERATOR_TYPES
from tritwave_sw.ir.schema import decode_keys, encode_keys, encode_nested, map_keys
from tritwave_sw.ir.serialisation import decode_input, encode_input
from tritwave_sw.network import FrameInput
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.training.recipe import load_recipe
from tritwave_sw.training.schemas import KEY_TABLES

TABLES = KEY_TABLES | {cls: {**s.attributes, **s.tensors} for cls, s in OPERATOR_TYPES.items()}


def read_header(path, key, **options):
    with safe_open(path, "numpy") as file:
        return json.loads(file.metadata()[key], **options)


@pytest.mark.parametrize("cls", TABLES)
def test_key_table_covers_every_parameter(cls):
    attributes = {value for value in TABLES[cls].values() if isinstance(value, str)}
    assert attributes == {field.name for field in fields(cls)}


def test_key_is_independent_of_attribute_name():
    table = map_keys(rate="fps")
    assert encode_keys(FrameInput(fps=60), table) == {"rate": 60}
    assert decode_keys({"rate": 60}, table) == {"fps": 60}
    with pytest.raises(InputError, match="unknown key 'fps'"):
        decode_keys({"fps": 60}, table)


@pytest.mark.parametrize("name", ["gesture", "tenn"])
def test_saved_network_has_stored_keys_in_stored_order(data, tmp_path, name):
    paths = data.parent / f"stored/v1/{name}.safetensors", tmp_path / "network"
    save_network(load_network(paths[0]), paths[1])
    expected, actual = (read_header(path, "tritwave", object_pairs_hook=list) for path in paths)
    actual_input = dict(actual)["input"]
    actual_input.remove(("sensor", None))
    assert actual[: len(expected)] == [("version", 4), *expected[1:]]
    assert [key for key, _ in actual[len(expected) :]] == ["rejection", "learning", "task"]
    assert [key for key, _ in dict(actual)["rejection"]] == [
        *("background", "min_activity", "min_margin", "skip_idle", "votes", "wake_classes")
    ]
    expected, actual = (dict(deserialize(path.read_bytes())) for path in paths)
    assert actual == expected


def test_recipe_encodes_as_in_stored_checkpoint(data):
    def drop_nulls(table):
        return {key: value for key, value in table.items() if value is not None}

    directory = data.parent / "stored/v1"
    path = directory / "checkpoint.safetensors"
    expected = read_header(path, "tritwave_training", object_hook=drop_nulls)["run"]["recipe"]
    encoded = json.dumps(encode_nested(load_recipe(str(directory / "digits.toml")), KEY_TABLES))
    assert json.loads(encoded, object_hook=drop_nulls) == expected


def test_polynomial_input_ignores_block_thresholds_in_files_and_recipes(tmp_path):
    encoder = PolynomialInput(frames=4, stride=4)
    assert decode_input(encode_input(encoder) | {"on_sum": 1, "off_sum": -3}) == encoder
    path = tmp_path / "recipe.toml"
    path.write_text('base = "tenn"\n[input]\non_sum = 1\n')
    assert load_recipe(str(path)).input == load_recipe("tenn").input
    with pytest.raises(TypeError, match="on_sum"):
        PolynomialInput(on_sum=1)
