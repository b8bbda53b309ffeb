import re
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import INTEGRATION_PARAMETERS, PRESETS, Config
from tritwave_hw.driver import Mode, setting_words
from tritwave_hw.host.register_map import Register, registers
from tritwave_hw.target import fingerprint
from tritwave_hw.target.audio import AUDIO_LIMITS
from tritwave_hw.target.descriptor import descriptor_layout
from tritwave_hw.target.fingerprint import compute_fingerprint, get_image_parameters
from tritwave_hw.target.quantised import get_quantised_fields
from tritwave_hw.target.weight_packing import pack_weight_words
from tritwave_sw.frames import View
from tritwave_sw.ir.polynomial import PolynomialInput
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network, TemporalConv

TINY, NANO = PRESETS["tiny"], PRESETS["nano"]


def test_compiler_driver_and_target_import_no_rtl():
    script = (
        "import importlib, pkgutil, sys\n"
        "from tritwave_hw import compiler, driver, target\n"
        "for package in compiler, target:\n"
        "    for module in pkgutil.walk_packages(package.__path__, package.__name__ + '.'):\n"
        "        importlib.import_module(module.name)\n"
        "print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "tritwave_hw.target.image" in modules
    assert [name for name in modules if name.startswith("tritwave_hw.rtl")] == []


def test_each_config_field_is_an_image_or_integration_parameter():
    # `weights` only sets the default of `weight_words`.
    classified = [
        *get_image_parameters(replace(NANO, learned_classes=1, activation_bits=2)),
        *AUDIO_LIMITS,  # in the table only for an audio core
        *INTEGRATION_PARAMETERS,
        "weights",
    ]
    assert sorted(classified) == sorted(field.name for field in fields(Config))


@pytest.mark.parametrize("name", get_image_parameters(TINY))
def test_image_parameter_changes_fingerprint(name):
    value = get_image_parameters(TINY)[name]
    alternatives = {"slices": 4, "spread": False, "skip": False, "pack_weights": False}
    changed = replace(TINY, **{name: alternatives.get(name, value + 1)})
    assert compute_fingerprint(changed) != compute_fingerprint(TINY)


@pytest.mark.parametrize("change", [{"patch_size": 3}, {"max_offset": 6}])
def test_serial_parameter_changes_fingerprint(change):
    assert compute_fingerprint(replace(NANO, **change)) != compute_fingerprint(NANO)


def test_integration_parameters_keep_fingerprint():
    changes = {
        "ram_ports": 1,
        "accumulators": 1,
        "host_tiles": False,
        "sensor_bits": 7,
        "period_bits": 20,
        "fraction_bits": 5,
        "clock_gating": False,
        "fine_skip": False,
        "skip_empty": False,
        **dict.fromkeys(("dft", "memory_test", "power_gating"), True),
        "ports": ("evt2",),
        "bus": "axi4lite",
        "separate_clocks": True,
        "sensor_hz": 10**7,
        "engine": False,
        "export": True,
        "trace": False,
        "counters": False,
        "scan_period_us": 0,
        "scan_restart_us": 1,
        "scan_y_codes": (1,),
        "scan_x_codes": (2,),
        "scan_pixels": (3, 2, 1, 0),
    }
    assert set(changes) == set(INTEGRATION_PARAMETERS)
    assert compute_fingerprint(replace(TINY, **changes)) == compute_fingerprint(TINY)


@pytest.mark.parametrize(
    ("name", "replacement"),
    [
        ("FORMAT_VERSION", fingerprint.FORMAT_VERSION + 1),
        ("pack_weight_words", lambda words, config: pack_weight_words(words[:, ::-1], config)),
        ("descriptor_layout", lambda config: descriptor_layout(replace(config, width=99))),
    ],
)
def test_format_change_changes_fingerprint(monkeypatch, name, replacement):
    original = compute_fingerprint(TINY)
    monkeypatch.setattr(fingerprint, name, replacement)
    assert compute_fingerprint.__wrapped__(TINY) != original


def test_format_version_identifies_image_encoding():
    """If the CRC changes because a bit has a new meaning, increment `FORMAT_VERSION`."""

    def make_parameters(*shape):
        weights = (np.arange(np.prod(shape)) ** 2 % 7 % 3 - 1).astype(np.int8).reshape(shape)
        hi = np.arange(1, shape[0] + 1, dtype=np.int32)
        return weights, -hi, hi

    encoder = PolynomialInput(frames=4, stride=4, width=16, height=16, mix=((1, -2),))
    layers = (
        Conv2d(*make_parameters(4, 1, 3, 3), pool=(2, 2)),
        TemporalConv(*make_parameters(18, 4, 2)),
        Conv2d(*make_parameters(5, 18, 3, 3), pool=(4, 4), pooling="average"),
        Conv1d(*make_parameters(6, 5, 2), dilation=2),
        Classifier(make_parameters(2, 6, 4)[0]),
    )
    image = compile_network(
        Network(encoder, layers, ("a", "b")), replace(TINY, taps=2, bins=4)
    ).image
    assert (fingerprint.FORMAT_VERSION, image[0], image[-1]) == (1, 0x98BAC312, 0x551F42D6)


def list_documented_fields(heading):
    text = (Path(__file__).parents[2] / "docs" / "image.md").read_text()
    section = text.split(f"## {heading}\n")[1].split("\n##")[0]
    return [
        name
        for cell in re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
        for name in re.findall(r"`(\w+)`", cell)
    ]


def test_specification_lists_every_descriptor_field():
    layout = descriptor_layout(NANO)
    layouts = layout, layout["input"].shape, layout["y"].shape
    assert list_documented_fields("Descriptor") == [name for each in layouts for name, _ in each]
    fields = get_quantised_fields(NANO)
    assert list_documented_fields("Quantised operators") == [*fields, *fields["residual"].members]


def test_driver_binds_every_settings_field(monkeypatch):
    monkeypatch.setattr(Register, "pack", lambda register, values: set(values))
    expected = {
        name: {field for field, _ in register.layout}
        for name, register in registers(TINY).items()
        if name.startswith("settings_")
    }
    assert setting_words(TINY, FrameInput(), View(128, 128), Mode()) == expected
