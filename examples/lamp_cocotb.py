"""A cocotb bench around the lamp, with tritwave's sensor model, driver and scoreboard."""

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.apb import ApbBus, ApbMaster
from lamp import CONFIG, NETWORK, Lamp

import tritwave


class Apb:
    """A `tritwave.Bus`. On a SoC, add the core's base address here."""

    def __init__(self, dut):
        self.manager = ApbMaster(ApbBus.from_prefix(dut, "bus"), dut.clk)
        self.manager.log.setLevel("WARNING")

    async def read(self, address):
        return int.from_bytes(await self.manager.read(address), "little")

    async def write(self, address, words):
        for word in words:
            await self.manager.write(address, word)


@cocotb.test(timeout_time=100, timeout_unit="ms")
async def test_wave_turns_lamp_on(dut):
    clip = tritwave.open_clip(tritwave.simulate_gesture("left_hand_wave", seconds=0.4), NETWORK)
    camera = tritwave.Dvs128(dut.dvs128_req_n, dut.dvs128_ack_n, dut.dvs128_address)
    driver, scores = tritwave.Driver(Apb(dut), CONFIG), []
    dut.rst.value = dut.dvs128_req_n.value = 1
    Clock(dut.clk, 20, "ns", impl="gpi").start()
    await ClockCycles(dut.clk, 8)
    dut.rst.value = 0

    await driver.load(tritwave.compile_network(NETWORK, CONFIG).image.tolist())
    await driver.start(NETWORK.input, clip.view, tritwave.Mode(votes=1))
    for events, frames_ended in tritwave.split_frames(clip.recording, NETWORK.input.fps):
        for _ in range(frames_ended):
            await driver.tick()
            await driver.settle()
            while (await driver.read("status"))["busy"]:
                pass
            if "result" in await driver.acknowledge():
                scores.append((await driver.result(len(NETWORK.classes))).scores)
        await camera.send(events)

    assert not list(tritwave.compare_scores(clip, scores))
    assert dut.light.value == 1


if __name__ == "__main__":
    print(tritwave.run_bench(Lamp(), __file__))
