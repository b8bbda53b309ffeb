"""Compiling Verilator's C++ output in few translation units."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from tritwave_sw.support.cache import get_or_build

from .toolchain import Toolchain

# Each translation unit spends about 2 s on Verilator's headers, as much as on 1 MB of a model.
_UNIT_BYTES = 5_000_000
_QUICK_OPTIONS = "-O1 -fno-tree-dominator-opts -fno-tree-dse -fno-dse -fno-tree-pta"


def get_compiler_options() -> str:
    """Return the options for the code that runs in each cycle. `TRITWAVE_QUICK_BUILD` selects."""
    is_quick = os.environ.get("TRITWAVE_QUICK_BUILD", "") not in ("", "0")
    return f"{_QUICK_OPTIONS if is_quick else '-O2'} -fno-exceptions"


def compile_model(tools: Toolchain, directory: Path, runtime_inputs: Sequence[object]) -> None:
    """Build `Vtop` in `directory`. Models with equal `runtime_inputs` share Verilator's library."""
    sources = sorted(directory.glob("Vtop*.cpp"))
    slow_sources = [path for path in sources if path.stem.endswith("__Slow")]
    fast_sources = [path for path in sources if path not in slow_sources]
    fast_objects = _write_units("fast", [directory / "main.cpp", *fast_sources])
    slow_objects = _write_units("slow", slow_sources)
    make = [
        *("make", f"-j{min(os.cpu_count() or 1, 8)}", "-f", "Vtop.mk", "OPT_GLOBAL=-O2"),
        *("VK_USER_OBJS=", f"VK_OBJS={' '.join([*fast_objects, *slow_objects])}"),
        *(f"OPT_FAST={get_compiler_options()}", "--eval=slow%.o: override OPT_FAST=-O0"),
    ]

    def save_runtime(cache_directory: Path) -> None:
        tools.run(make, directory)
        for object_file in directory.glob("verilated*.o"):
            shutil.copy(object_file, cache_directory)

    # Verilator's own library takes longer to compile than a small core does.
    for object_file in get_or_build("runtime", runtime_inputs, save_runtime).iterdir():
        shutil.copy(object_file, directory)
    tools.run(make, directory)


def _write_units(prefix: str, sources: Sequence[Path]) -> Iterator[str]:
    """Include `sources` in files of similar size, and yield the names of their objects."""
    unit_count = max(round(sum(path.stat().st_size for path in sources) / _UNIT_BYTES), 1)
    by_size = sorted(sources, key=lambda path: path.stat().st_size)
    for index in range(unit_count):
        includes = (f'#include "{path.name}"\n' for path in by_size[index::unit_count])
        sources[0].with_name(f"{prefix}{index}.cpp").write_text("".join(includes))
        yield f"{prefix}{index}.o"
