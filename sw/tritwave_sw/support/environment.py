"""The environment variables that configure tritwave. docs/commands.md lists them."""

import math
import os
from pathlib import Path

from ..errors import InputError

DEFAULT_CACHE_LIMIT_GB = 20


def get_cache_override() -> Path | None:
    """Return `TRITWAVE_CACHE`, which replaces the platform's cache directory."""
    return _get_path("TRITWAVE_CACHE")


def get_cache_limit_bytes() -> float:
    """Return `TRITWAVE_CACHE_GB` in bytes. Infinity disables eviction."""
    text = os.environ.get("TRITWAVE_CACHE_GB") or str(DEFAULT_CACHE_LIMIT_GB)
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise InputError(f"TRITWAVE_CACHE_GB must be a number, 0 or more, not {text!r}")
    return gigabytes * 1e9


def get_data_directory() -> Path | None:
    """Return `TRITWAVE_DATA`, the directory of sample recordings and cell libraries."""
    return _get_path("TRITWAVE_DATA")


def disable_openmp_spinning() -> None:
    """Make idle OpenMP threads sleep, unless the user set a policy. Call before importing torch.

    By default they spin at each barrier, which slows training several times as soon as another
    process uses one of their cores.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


def _get_path(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value) if value else None
