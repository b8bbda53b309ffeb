"""The Python driver's timeouts and argument checks, on a bus without a core."""

import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from tritwave_hw.config import PRESETS
from tritwave_hw.driver import BusError, Driver, Prototype
from tritwave_hw.host.register_map import registers
from tritwave_sw.errors import InputError

TINY = PRESETS["tiny"]
STATUS = registers(TINY)["status"]


class FakeBus:
    def __init__(self, status, others=0):
        self.status, self.others, self.read_counts, self.writes = status, others, Counter(), []

    async def read(self, address):
        self.read_counts[address] += 1
        return self.status if address == STATUS.address else self.others

    async def write(self, address, words):
        self.writes.append((address, words))


@pytest.mark.parametrize(
    ("method", "field"),
    [
        ("stop", "busy"),
        ("stop", "tick_waiting"),
        ("tick", "tick_waiting"),
        ("wait_until_idle", "busy"),
    ],
)
def test_wait_times_out(method, field):
    bus = FakeBus(STATUS.pack({field: 1}))
    with pytest.raises(TimeoutError, match=f"status.{field} .* max_polls = 50"):
        asyncio.run(getattr(Driver(bus, TINY, max_polls=50), method)())
    assert 50 <= bus.read_counts[STATUS.address] <= 51


def test_stop_fails_at_once_on_all_ones():
    bus = FakeBus(0xFFFF_FFFF, 0xFFFF_FFFF)
    with pytest.raises(BusError, match="0xffffffff"):
        asyncio.run(Driver(bus, TINY).stop())


@pytest.mark.parametrize(
    "arguments", [{"min_margin": 1 << 16, "wake_classes": [0]}, {"wake_classes": [TINY.classes]}]
)
def test_set_rejection_writes_nothing_if_out_of_range(arguments):
    bus = FakeBus(0)
    with pytest.raises(InputError, match="must be from 0 to"):
        asyncio.run(Driver(bus, TINY).set_rejection(**arguments))
    assert not bus.writes


LEARNING = replace(TINY, learned_classes=2)
EXAMPLE, TABLE = (registers(LEARNING)[f"learning_{name}"] for name in ("example", "table"))


def test_wait_for_example_times_out():
    driver = Driver(FakeBus(0, EXAMPLE.pack({"active": 1})), LEARNING, max_polls=50)
    with pytest.raises(TimeoutError, match=r"learning_example\.active .* max_polls = 50"):
        asyncio.run(driver.wait_for_example())


@pytest.mark.parametrize(
    ("config", "method", "arguments", "message"),
    [
        (TINY, "learn", (5, 1), "learned_classes is 0"),
        (LEARNING, "learn", (5, 256), "window_count must be"),
        (LEARNING, "learn", (4, 1), "from 5 to 6, not 4"),
        (LEARNING, "delete_class", (7,), "from 5 to 6, not 7"),
        (LEARNING, "load_prototype", (5, Prototype((0, 4096), 1)), "from -4096 to 4095"),
        (LEARNING, "load_prototype", (5, Prototype((0, 0), 128)), "count must be"),
        (LEARNING, "load_prototype", (5, Prototype((0,), 1)), "has 1 channels"),
    ],
)
def test_invalid_learning_call_changes_no_prototype(config, method, arguments, message):
    bus = FakeBus(0, TABLE.pack({"channels": 2, "first_class": 5}))
    with pytest.raises(InputError, match=message):
        asyncio.run(getattr(Driver(bus, config), method)(*arguments))
    assert {address for address, _ in bus.writes} <= {
        registers(LEARNING)["learning_select"].address
    }
