"""The test files and proofs that docs/verification.md names exist."""

import re
from fnmatch import filter as filter_names
from pathlib import Path

from tritwave_tb.formal import PROOFS

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/verification.md").read_text()


def test_named_test_files_exist():
    names = set(re.findall(r"`([\w/]+\.py)`", PAGE))
    directories = ROOT, ROOT / "tb/tests"
    missing = [name for name in names if not any((each / name).exists() for each in directories)]
    assert names and missing == []


def test_proof_table_lists_exactly_the_proofs():
    section = PAGE.split("## Formal proofs")[1].split("\n## ")[0]
    first_column = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    patterns = re.findall(r"`(.*?)`", first_column.replace("Y_X", "*"))
    matches = {pattern: filter_names(PROOFS, pattern) for pattern in patterns}
    assert [pattern for pattern, names in matches.items() if not names] == []
    assert {name for names in matches.values() for name in names} == set(PROOFS)
