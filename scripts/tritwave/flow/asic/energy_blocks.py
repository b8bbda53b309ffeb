"""The blocks that area, leakage and energy are reported by.

A component declares its block in the class attribute `energy_block`, and all below it inherit that
block unless they declare another.
"""

import numpy as np
from numpy.typing import NDArray

from tritwave_hw.rtl.signoff.power_gating import SWITCHED

from .circuit import Circuit

# In the order of the report.
ENERGY_BLOCKS = (
    "sensor port",
    "frame timer",
    "frame buffer",
    "filter bank",
    "synthesis",
    "weight memory",
    "units",
    "map memory",
    "TCN history",
    "window fetch",
    "sequencing",
    "host, clock gates",
)
_OPTIONAL_BLOCKS = "filter bank", "synthesis"  # listed only for a core that has them


def get_block_masks(circuit: Circuit) -> dict[str, NDArray]:
    """Return for each block which of `circuit.scopes` belong to it. Each belongs to exactly one."""
    for scope in circuit.scopes:
        if scope.energy_block not in ENERGY_BLOCKS:
            raise ValueError(
                f"energy_block of {scope.paths[0] or scope.module.name} is "
                f"{scope.energy_block!r}, but must be one of {list(ENERGY_BLOCKS)}"
            )
    blocks = np.array([scope.energy_block for scope in circuit.scopes])
    names = [name for name in ENERGY_BLOCKS if name in blocks or name not in _OPTIONAL_BLOCKS]
    return {name: blocks == name for name in names}


def get_power_gated_mask(circuit: Circuit) -> NDArray:
    """Return which of `circuit.scopes` are in the power domain that is off between inferences."""
    return np.array([scope.power_domain == SWITCHED for scope in circuit.scopes])
