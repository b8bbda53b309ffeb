"""The formal proofs, by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from tritwave_hw.config import PRESETS, Config

from . import engine, frames, handshakes, spi
from .handshakes import PARALLEL_BUSES
from .prover import Proof, ProofResult

_TINY = PRESETS["tiny"]
_SMALL = Config(
    units=3,
    slices=2,
    slice_channels=2,
    channels=5,
    layers=2,
    classes=4,
    steps=2,
    frames=2,
    width=3,
    height=3,
    weight_words=7,
    map_words=3,
)
_SERIAL = replace(
    _SMALL, patch_size=1, units=2, slices=1, spread=False, skip=False, max_offset=2, ram_ports=1
)

PROOFS: dict[str, Callable[[], Proof]] = {
    **{
        f"{bus}_subordinate": partial(handshakes.build_subordinate_proof, bus)
        for bus in PARALLEL_BUSES
    },
    **{f"{bus}_manager": partial(handshakes.build_manager_proof, bus) for bus in PARALLEL_BUSES},
    "spi_subordinate": spi.build_subordinate_proof,
    "crossing": handshakes.build_crossing_proof,
    "register_file": partial(handshakes.build_register_file_proof, _TINY),
    "dvs128": partial(handshakes.build_dvs128_proof, _TINY),
    "merged_ports": partial(handshakes.build_merged_ports_proof, _TINY),
    **{
        f"frame_buffer_{y}_{x}": partial(
            frames.build_frame_buffer_proof, replace(_SMALL, width=5, height=5), y, x
        )
        for y, x in ((0, 0), (1, 2), (3, 4), (4, 3))
    },
    "frame_buffer_one_port": partial(
        frames.build_frame_buffer_proof, replace(_SMALL, width=5, height=2, ram_ports=1), 1, 4
    ),
    "frame_buffer_serial": partial(
        frames.build_frame_buffer_proof, replace(_SERIAL, width=5, height=2), 1, 4
    ),
    "sequencer": partial(engine.build_sequencer_proof, _SMALL),
    "sequencer_past_maps": partial(engine.build_sequencer_proof, replace(_SMALL, taps=2)),
    "scanner": partial(engine.build_scanner_proof, _SMALL),
    "jobs": partial(engine.build_address_generator_proof, _SMALL),
    "jobs_one_port": partial(engine.build_address_generator_proof, replace(_SMALL, ram_ports=1)),
    "serial_sequencer": partial(engine.build_sequencer_proof, _SERIAL),
    "serial_scanner": partial(engine.build_scanner_proof, _SERIAL),
    "serial_jobs": partial(engine.build_address_generator_proof, _SERIAL),
    "adder_tree": partial(engine.build_adder_proof, range(1, 10)),
}


def run_proof(name: str) -> list[ProofResult]:
    return list(PROOFS[name]().check_goals())
