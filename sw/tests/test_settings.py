from dataclasses import dataclass, field
from typing import Literal

import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.support.settings import load_settings


@dataclass(frozen=True)
class Stage:
    epochs: int
    rate: float = 0.1

    def __post_init__(self):
        if self.epochs < 1:
            raise InputError("epochs must be positive")


@dataclass(frozen=True)
class Plan:
    name: str = ""
    method: Literal["inq", "ste"] = "ste"
    batch_size: int | None = None
    quiet: bool = False
    pool: int | tuple[int, int] = 1
    first: Stage = field(default_factory=lambda: Stage(1))
    stages: tuple[Stage, ...] = ()


TEXT = """name = "µ"
method = "INQ"
batch_size = 1e3
pool = [2, 1]
[[stages]]
epochs = 2
rate = 1
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_encoding_and_line_ends_do_not_change_settings(tmp_path, encoding, newline):
    path = tmp_path / "plan.toml"
    path.write_text(TEXT, encoding, newline=newline)
    assert load_settings(Plan, path) == Plan("µ", "inq", 1000, pool=(2, 1), stages=(Stage(2, 1),))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Batch-Size = 1", "unknown key `Batch-Size`: did you mean `batch_size`?"),
        ("[first]\nepoch = 1", "unknown key `first.epoch`: did you mean `epochs`?"),
        ("[first]\nzzz = 1", "choose from epochs, rate"),
        ("[first]\nrate = 1", "`first.epochs` is missing"),
        ("[first]\nepochs = 1\nrate = nan", "`first.rate` must be a number"),
        ("[[stages]]\nepochs = 0", "in `stages[1]`: epochs must be positive"),
        ("batch_size = true", "must be a whole number"),
        ("batch_size = 1.5", "must be a whole number"),
        ("name = 1", "`name` must be a string, not 1"),
        ("pool = [1, '2']", "`pool[2]` must be a whole number"),
        ("stages = 'ab'", "`stages` must be a list"),
        ("quiet = 1", "must be true or false"),
        ("method = 'sgd'", "one of 'inq', 'ste'"),
        ("pool = [1, 2, 3]", "a list of 2"),
        ("first = 3", "must be a table"),
        ("name = ", "not valid TOML"),
    ],
)
def test_error_names_file_and_key(tmp_path, text, message):
    path = tmp_path / "plan.toml"
    path.write_text(text)
    with pytest.raises(InputError) as error:
        load_settings(Plan, path)
    assert str(error.value).startswith(str(path))
    assert message in str(error.value)
