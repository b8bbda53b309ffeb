"""Import direction between the packages, and lazy loading of libraries."""

import ast
import subprocess
import sys
from pathlib import Path
from pkgutil import iter_modules

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = ["sw/tritwave_sw", "hw/tritwave_hw", "tb/tritwave_tb", "scripts/tritwave"]


def list_imports(file):
    """Yield the top-level names that a file imports, inside functions too."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.split(".")[0]


def find_importers(package, names):
    return {file for file in (ROOT / package).rglob("*.py") if set(list_imports(file)) & set(names)}


@pytest.mark.parametrize("index", range(1, len(PACKAGES)), ids=PACKAGES[1:])
def test_imports_point_one_way(index):
    upper = Path(PACKAGES[index]).name
    assert find_importers(PACKAGES[index], [Path(PACKAGES[index - 1]).name])
    assert not [file for lower in PACKAGES[:index] for file in find_importers(lower, [upper])]


def test_only_training_imports_torch():
    directories = {
        file.parent for package in PACKAGES for file in find_importers(package, ["torch"])
    }
    training = ROOT / "sw/tritwave_sw/training"
    assert directories and all(each.is_relative_to(training) for each in directories)


def test_sw_tests_do_not_import_the_top_package():
    assert find_importers("sw/tests", ["tritwave_sw"])
    assert not find_importers("sw/tests", ["tritwave"])


def list_loaded_libraries(code):
    """Run `code` in a new process, and return the non-standard packages that it imports."""
    program = (
        "import sys; before = set(sys.modules); from tritwave.cli import main\n"
        f"try: {code}\n"
        "finally: print(*set(sys.modules) - before, file=sys.stderr)"
    )
    command = sys.executable, "-c", program
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    return {name.split(".")[0] for name in result.stderr.split()} - sys.stdlib_module_names


def test_help_loads_no_library():
    assert list_loaded_libraries("main(['--help'])") == {"tritwave", "tritwave_sw"}


def test_classify_loads_no_unused_library(pixel_run):
    loaded = list_loaded_libraries(f"assert main({['classify', *pixel_run]}) == 0")
    assert not loaded & {"amaranth", "faery", "matplotlib", "numba", "torch"}


def test_workflows_and_text_reports_load_no_matplotlib_numba_or_torch():
    """A command imports these libraries only when it plots, simulates gates or trains."""
    reports = (
        "cosimulation",
        "evaluation",
        "formal",
        "importing",
        "info",
        "regression",
        "training",
    )
    workflows = iter_modules([str(ROOT / "scripts/tritwave/workflows")], "tritwave.workflows.")
    names = [
        "tritwave.bundle",
        "tritwave.flow.fpga",
        *(module.name for module in workflows),
        *(f"tritwave.reports.{name}" for name in reports),
    ]
    assert "tritwave.workflows.sweep" in names
    loaded = list_loaded_libraries(f"import {', '.join(names)}")
    assert "amaranth" in loaded and not loaded & {"matplotlib", "numba", "torch"}
