"""A generator for a ternary gesture-recognition core, with its training and verification."""

# `__init__.pyi` lists the API. Each name is imported on its first use, so that a process loads only
# the libraries that it needs.

import ast
from functools import cache
from importlib import import_module
from pathlib import Path

_EXTRAS = {"tritwave_sw.training": ("train", "torch"), "tritwave_sw.importing": ("onnx", "onnx")}


@cache
def _read_api_modules() -> dict[str, str]:
    stub = ast.parse(Path(__file__).with_suffix(".pyi").read_text())
    imports = (node for node in stub.body if isinstance(node, ast.ImportFrom))
    return {alias.name: str(node.module) for node in imports for alias in node.names}


def __dir__() -> list[str]:
    return list(_read_api_modules())


def __getattr__(name: str) -> object:
    from tritwave_sw.support.extras import require_extra

    if name not in _read_api_modules():
        raise AttributeError(f"module 'tritwave' has no attribute {name!r}")
    module_name = _read_api_modules()[name]
    if extra := _EXTRAS.get(module_name.rpartition(".")[0]):
        require_extra(*extra)
    return getattr(import_module(module_name), name)
