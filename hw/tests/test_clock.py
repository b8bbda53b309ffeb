from dataclasses import replace

import pytest

from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.clock import check_clock
from tritwave_hw.config import PRESETS
from tritwave_sw.errors import InputError
from tritwave_sw.network_file import load_network


def compile_gesture(preset, **stage_changes):
    network = load_network("gesture")
    network = replace(network, input=replace(network.input, **stage_changes))
    return compile_network(network, PRESETS[preset])


def test_inference_must_end_within_one_stride():
    program = compile_gesture("compact", fps=30, stride=3)
    check_clock(program, 10 * program.worst_cycles, "")
    with pytest.raises(InputError, match=f"needs {10 * program.worst_cycles} Hz"):
        check_clock(program, 10 * program.worst_cycles - 1, "")


def test_first_layer_must_end_within_two_frames():
    program = compile_gesture("paper", fps=30, stride=5)
    check_clock(program, 16 * program.layer_cycles[0], "")
    with pytest.raises(InputError, match="too slow"):
        check_clock(program, 15 * program.layer_cycles[0], "")


def test_sweep_of_one_port_core_raises_minimum_clock():
    """The sweep of 64 x 64 pixels takes 2,048 cycles, and may take half of a frame."""
    network = load_network("gesture")
    program = compile_network(network, replace(PRESETS["fast"], ram_ports=1))
    check_clock(program, 2 * 2048 * 30, "")
    with pytest.raises(InputError, match="too slow"):
        check_clock(program, 2 * 2048 * 30 - 1, "")
