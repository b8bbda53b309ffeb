"""RAMs built of SG13G2's macros, of latches and of the per-bit model."""

import random
from collections import Counter

import pytest

from tritwave.flow.asic.circuit import Circuit
from tritwave.flow.asic.gates import Simulator
from tritwave.flow.asic.power import SRAM, EnergyModel, compute_area_and_leakage
from tritwave.flow.asic.ram_mapping import select_macros
from tritwave.flow.asic.ram_shape import RamShape
from tritwave.flow.asic.synthesis import synthesise
from tritwave.flow.asic.timing import analyse_timing


class MappedRam:
    """One RAM in the gate-level simulator."""

    def __init__(self, shape, technology):
        name = f"{shape.module_prefix}_{shape.depth}x{shape.width}_{shape.lanes}"
        self.shape = shape
        self.circuit = Circuit(synthesise("", name, technology, gating=True))
        self.simulator = Simulator(self.circuit, shape.clocks)

    def run_cycle(self, address, *, read=False, lanes=0, data=0):
        if self.shape.ports == 1:
            pins = {"enable": read or lanes > 0, "address": address}
        else:
            pins = {"read_enable": read, "read_address": address, "write_address": address}
        for pin, value in (pins | {"write_enable": lanes, "write_data": data}).items():
            self.simulator[pin] = int(value)
        self.simulator.run()
        return self.simulator["read_data"]


@pytest.mark.parametrize(
    ("technology", "shape", "macro_count"),
    [
        ("sg13g2", RamShape(600, 24, lanes=4, ports=1), 6),
        ("sg13g2", RamShape(300, 40, lanes=2, ports=2), 2),
        ("sg13g2", RamShape(3, 6, lanes=2, ports=1), 0),
        ("asap7", RamShape(70, 6, lanes=3, ports=1), 1),
    ],
)
def test_mapped_ram_stores_words_and_counts_accesses(technology, shape, macro_count, request):
    ram, rng = MappedRam(shape, request.getfixturevalue(technology)), random.Random(0)
    assert len(ram.circuit.macros) == macro_count
    lane_width, words, counts = shape.width // shape.lanes, {}, Counter()
    for _ in range(4 * shape.depth + 100):
        address, data = rng.randrange(shape.depth), rng.getrandbits(shape.width)
        if address in words and rng.random() < 0.5:
            assert ram.run_cycle(address, read=True, data=data) == words[address]
            assert ram.run_cycle(rng.randrange(shape.depth)) == words[address]
            counts["reads"] += 1
            continue
        lanes = rng.randrange(1, 1 << shape.lanes) if address in words else (1 << shape.lanes) - 1
        mask = sum((lanes >> bit // lane_width & 1) << bit for bit in range(shape.width))
        words[address] = words.get(address, 0) & ~mask | data & mask
        ram.run_cycle(address, lanes=lanes, data=data)
        counts["writes"] += 1
    toggles = ram.simulator.get_activity().toggles[ram.simulator.ram_strobes[0]]
    assert toggles.tolist() == [2 * counts["reads"], 2 * counts["writes"]]


def test_macro_metrics_match_its_liberty_file(sg13g2):
    ram = MappedRam(RamShape(200, 16, lanes=1, ports=1), sg13g2)
    circuit, simulator = ram.circuit, ram.simulator
    area, leakage = compute_area_and_leakage(circuit)
    assert (area[:, SRAM].sum(), leakage[:, SRAM].sum()) == pytest.approx((28127.104, 49503.9))
    timing = analyse_timing(circuit, simulator.depths)
    assert 2975 < timing.critical_ps < 3500
    model = EnergyModel(circuit, timing, 0 * simulator.copies, simulator.strobes)

    def measure_cycle_fj(**pins):
        ram.run_cycle(0, **pins)
        before = simulator.get_activity()
        ram.run_cycle(0, **pins)
        toggles = simulator.get_activity().add(before, -1).toggles
        return model.compute_scope_energies(toggles)[:, SRAM].sum()

    clock_pin_fj = 3.80014 * 1.2**2
    assert measure_cycle_fj() == pytest.approx(clock_pin_fj)
    assert measure_cycle_fj(read=True) == pytest.approx(14192.0 + clock_pin_fj)
    assert measure_cycle_fj(lanes=1) == pytest.approx(18456.2 + clock_pin_fj)


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (RamShape(8, 16, 1, 1), []),
        (RamShape(256, 8, 1, 1), ["1P_256x8"]),
        (RamShape(64, 128, 1, 1), ["1P_64x64", "1P_64x64"]),
        (RamShape(256, 24, 1, 1), ["1P_256x16", "1P_256x8"]),
        (RamShape(64, 32, 1, 2), ["2P_64x32"]),
        (RamShape(64, 32, 2, 2), ["2P_256x32"]),  # the smaller macro has no write mask
    ],
)
def test_cheapest_implementation_is_selected(shape, expected, sg13g2):
    names = ["_".join(macro.name.split("_")[2:4]) for macro in select_macros(shape, sg13g2)]
    assert sorted(names) == expected
