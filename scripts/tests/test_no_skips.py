"""With `--no-skips`, which CI uses, every kind of skip fails the run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    "source",
    [
        "def test_example(program): program('missing-program')",
        "import pytest; pytest.importorskip('missing_module')",
    ],
)
def test_skip_fails_run(source, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "conftest.py", tmp_path)
    (tmp_path / "test_skipping.py").write_text(source)
    (tmp_path / "test_passing.py").write_text("def test_example(): pass")
    command = sys.executable, "-m", "pytest", "--disable-plugin-autoload", "--no-skips"
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0 and "Skipped: " in result.stdout, result.stdout
