"""The C and Python drivers on a core with frames in, and boxes and exported maps out."""

import ctypes
from pathlib import Path

import cocotb
import numpy as np
import pytest
from c_driver import INFER, OK, REFUSED, load_c_driver

from tritwave_hw.compiler import compile_network
from tritwave_hw.config_file import load_config
from tritwave_hw.driver import BusError, Driver
from tritwave_sw.detector import detect_steps, override_detection
from tritwave_sw.errors import InputError
from tritwave_sw.network_file import load_network
from tritwave_sw.reference import golden
from tritwave_sw.reference.detection import Box, BoxList
from tritwave_tb.bfm.harness_bus import BackoffBus
from tritwave_tb.build import get_idle_values
from tritwave_tb.simulators.clocks import PERIODS_PS, power_up

CONFIG = load_config(Path("config.toml"))
NETWORK = load_network(Path("network.safetensors"))
FRAMES = np.load("frames.npy")
MAP_ADDRESS = 0xFFFF_FF00 - 0x100


class CBoxList(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint32) for name in ("sequence", "count", "overflow")),
        ("boxes", ctypes.c_int16 * 6 * CONFIG.boxes),
    )


class ApbMemory:
    """Completes each write on the port `export` in its first access cycle."""

    def __init__(self, dut):
        self.words, self.fails = {}, False
        cocotb.start_soon(self._serve_writes(dut))

    async def _serve_writes(self, dut):
        dut.export_pready.value = 1
        while True:
            await dut.export_penable.rising_edge
            dut.export_pslverr.value = self.fails
            self.words[int(dut.export_paddr.value)] = dut.export_pwdata.value.to_signed()

    def pop_map(self, shape):
        values = [self.words.pop(MAP_ADDRESS + 4 * index) for index in range(np.prod(shape))]
        assert not self.words
        return np.reshape(values, (*shape[1:], shape[0])).transpose(2, 0, 1)


async def power_up_core(dut):
    await power_up(dut, CONFIG, PERIODS_PS, get_idle_values(CONFIG))
    bus = BackoffBus(dut, PERIODS_PS["clk"])
    return bus, Driver(bus, CONFIG), ApbMemory(dut)


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def c_driver_writes_frames_and_reads_boxes(dut):
    bus, driver, memory = await power_up_core(dut)
    call, network = load_c_driver(bus)
    assert await call("load", network) == OK
    assert await call("write_image", network, FRAMES[0].tobytes()) == REFUSED
    for threshold, max_boxes in ((2048, 1), (0, 0), (0, CONFIG.boxes + 1)):
        assert await call("set_detection", threshold, max_boxes) == REFUSED
    assert await call("set_map_export", 1, 2) == REFUSED
    assert await call("set_detection", -64, 2) == OK
    assert await call("set_map_export", 1, ctypes.c_uint32(MAP_ADDRESS)) == OK
    assert await call("start", network, INFER, 0) == OK
    overridden = override_detection(NETWORK, 0.268, 2)
    assert overridden.task.threshold == -64
    for index, expected in enumerate(detect_steps(overridden, golden.run(NETWORK, FRAMES))):
        assert await call("write_image", network, FRAMES[index].transpose(1, 2, 0).tobytes()) == OK
        await driver.wait_until_idle()
        actual = CBoxList()
        assert await call("read_boxes", ctypes.byref(actual)) == OK
        boxes = tuple(Box(*fields) for fields in actual.boxes[: actual.count])
        assert (actual.sequence, BoxList(boxes, actual.overflow)) == (index + 1, expected.box_list)
        assert ("map_exported" in await driver.acknowledge()) != expected.skipped
        if not expected.skipped:
            assert np.array_equal(memory.pop_map(expected.output_map.shape), expected.output_map)


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def next_frame_waits_for_the_export(dut):
    _, driver, memory = await power_up_core(dut)
    await driver.load(compile_network(NETWORK, CONFIG).image.tolist())
    with pytest.raises(BusError):
        await driver.write("pixels", word=0)
    await driver.set_map_export(MAP_ADDRESS)
    await driver.start(NETWORK.input)
    with pytest.raises(BusError):
        await driver.write("map_export")
    with pytest.raises(InputError, match="shape"):
        await driver.write_image(FRAMES[0, :1])
    await driver.write("pixels", word=0xFFFF_FFFF)  # a start discards an incomplete frame
    await driver.start(NETWORK.input)
    await driver.acknowledge()
    await driver.set_detection(threshold=-2048, max_boxes=1)
    for frame in FRAMES[:2]:
        await driver.write_image(frame)
    await driver.wait_until_idle()
    *_, expected = detect_steps(NETWORK, golden.run(NETWORK, FRAMES[:2]))
    assert await driver.read_boxes() == (2, BoxList(expected.box_list.boxes[:1], overflow=True))
    assert np.array_equal(memory.pop_map(expected.output_map.shape), expected.output_map)
    assert await driver.acknowledge() >= {"unread", "map_overwritten", "box_overflow", "boxes"}

    memory.fails = True
    await driver.write_image(FRAMES[0])
    await driver.wait_until_idle()
    flags = await driver.acknowledge()
    assert "map_error" in flags and "map_exported" not in flags and len(memory.words) == 1
