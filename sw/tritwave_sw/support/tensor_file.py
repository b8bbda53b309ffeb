"""Safetensors files with a versioned header in JSON: networks, checkpoints and float networks."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

import safetensors

from ..errors import InputError
from .files import write_atomically
from .settings import parse_bounded

_CORRUPTION_ERRORS = (
    safetensors.SafetensorError,
    AttributeError,
    ArithmeticError,
    LookupError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True)
class TensorFormat:
    description: str  # for error messages, as in "a tritwave network"
    key: str  # the metadata key of the header
    version: int  # the version that is written; every earlier one is read too
    library: Literal["numpy", "torch"]

    def save(self, path: Path, header: Mapping[str, Any], tensors: Mapping[str, Any]) -> None:
        text = json.dumps({"version": self.version, **header})
        content = import_module(f"safetensors.{self.library}").save(tensors, {self.key: text})
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(content)

    @contextmanager
    def open_file(
        self, path: Path, object_hook: Callable[[dict], Any] | None = None
    ) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
        """Yield the header and the tensors. An error in the block is reported as a bad file."""
        try:
            with safetensors.safe_open(path, self.library) as file:
                parse = partial(json.loads, object_hook=object_hook)
                header = parse_bounded(parse, (file.metadata() or {})[self.key])
                if (version := header.pop("version")) not in range(1, self.version + 1):
                    raise InputError(
                        f"the format is version {version!r}, and this release reads up to version "
                        f"{self.version}: upgrade tritwave"
                    )
                tensors = {name: file.get_tensor(name) for name in file.offset_keys()}
            yield header, tensors
        except (InputError, OSError) as error:
            raise InputError(f"{path}: {error}") from None
        except _CORRUPTION_ERRORS as error:
            detail = repr(error).partition("\\n")[0][:200]
            raise InputError(f"{path}: not {self.description}, or damaged ({detail})") from None

    def matches_file(self, path: Path) -> bool:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                return self.key in (file.metadata() or {})
        except OSError, safetensors.SafetensorError:
            return False
