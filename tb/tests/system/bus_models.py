"""Bus managers and an export memory with random stalls, on cocotbext's models except for SPI."""

import random

import cocotb
from cocotb.triggers import ClockCycles, Timer
from cocotbext import apb, axi
from cocotbext.apb.constants import APBPrivilegedErr
from cocotbext.wishbone.driver import WBOp, WishboneMaster
from cocotbext.wishbone.monitor import WishboneSlave

from tritwave_hw.driver import BusError

WISHBONE_PINS = {name: name for name in ("cyc", "stb", "we", "adr", "ack")}
WISHBONE_PINS |= {"datwr": "dat_w", "datrd": "dat_r"}
WISHBONE_ACK, WISHBONE_ERR = 1, 2


def generate_stalls():
    while True:
        yield from [True] * random.choice([0, 0, 1, 2, 7]) + [False]


def stall_channels(*interfaces):
    for interface in interfaces:
        for name in ("aw", "w", "b", "ar", "r"):
            if channel := getattr(interface, f"{name}_channel", None):
                channel.set_pause_generator(generate_stalls())


async def raises_bus_error(transfer):
    try:
        await transfer
    except BusError:
        return True
    return False


class ApbBus:
    def __init__(self, dut, clock):
        # PSLVERR is not connected, because the model would require each error in advance.
        pins = apb.ApbBus(dut, "bus", optional_signals=["penable", "pstrb"])
        self._manager, self._dut = apb.ApbHost(pins, clock), dut

    async def read(self, address):
        return int.from_bytes(await self._run_transfer(self._manager.read(address)), "little")

    async def write(self, address, words):
        for word in words:
            await self._run_transfer(self._manager.write(address, word))

    async def write_byte(self, address, value):
        await self._run_transfer(self._manager.write(address, value, strb=1))

    async def _run_transfer(self, transfer):
        if idle_cycles := random.choice([0, 0, 0, 1, 4]):
            await ClockCycles(self._manager.clock, idle_cycles)
        data = await transfer
        if self._dut.bus_pslverr.value:
            raise BusError
        return data


class AxiBus:
    def __init__(self, dut, clock):
        self._manager = axi.AxiLiteMaster(axi.AxiLiteBus.from_prefix(dut, "bus"), clock)
        stall_channels(self._manager.write_if, self._manager.read_if)

    async def read(self, address):
        return int.from_bytes(
            self._check_response(await self._manager.read(address, 4)).data, "little"
        )

    async def write(self, address, words):
        """Issue all writes concurrently, so that the AW, W and B channels drift apart."""
        writes = [self._manager.write(address, word.to_bytes(4, "little")) for word in words]
        for response in [await task for task in list(map(cocotb.start_soon, writes))]:
            self._check_response(response)

    async def write_byte(self, address, value):
        self._check_response(await self._manager.write(address, bytes([value])))

    def _check_response(self, response):
        if response.resp != axi.AxiResp.OKAY:
            raise BusError
        return response


class WishboneBus:
    def __init__(self, dut, clock):
        self._manager = WishboneMaster(dut, "bus", clock, signals_dict=WISHBONE_PINS)

    async def read(self, address):
        (response,) = await self._run_cycle(address, [None])
        return int(response.datrd)

    async def write(self, address, words):
        """Write all words in one block cycle."""
        await self._run_cycle(address, words)

    async def write_byte(self, address, value):
        await self._run_cycle(address, [value], sel=1)

    async def _run_cycle(self, address, words, sel=0xF):
        operations = [WBOp(address // 4, word, random.choice([0, 0, 1, 4]), sel) for word in words]
        responses = await self._manager.send_cycle(operations)
        assert len(responses) == len(words)
        if any(response.ack != WISHBONE_ACK for response in responses):
            raise BusError
        return responses


class SpiHost:
    """Drives SPI frames at the clock limits of docs/integration.md, in mode 0 or 3 at random."""

    def __init__(self, dut, bus_period_ps, core_period_ps, class_count):
        self._dut, self._guard_ps = dut, 2 * bus_period_ps + 2
        response_ps = (class_count + 10) * core_period_ps + 8 * bus_period_ps
        self.level_ps = max(self._guard_ps, response_ps // 10 + 1)

    async def exchange(self, frame, *, bit_count=None, is_selected=True):
        """Send the first `bit_count` bits of `frame`, and return the received bytes."""
        dut, idle_level, received = self._dut, random.getrandbits(1), ""
        level_time, guard_time = Timer(self.level_ps, "ps"), Timer(self._guard_ps, "ps")
        dut.bus_sck.value = idle_level
        await guard_time
        dut.bus_cs_n.value = not is_selected
        await guard_time
        for bit in "".join(f"{byte:08b}" for byte in frame)[:bit_count]:
            dut.bus_sck.value, dut.bus_sdi.value = 0, int(bit)
            await level_time
            dut.bus_sck.value, received = 1, received + str(dut.bus_sdo.value)
            await level_time
        dut.bus_sck.value = idle_level
        dut.bus_cs_n.value = 1
        await guard_time
        return int(received.ljust(8 * len(frame), "0"), 2).to_bytes(len(frame))


class ExportMemory:
    """Records the core's export writes, and responds with an error at `error_addresses`."""

    def __init__(self, dut, clock, protocol):
        self.writes, self.error_addresses = [], set()
        if protocol == "wishbone":
            delays = iter(lambda: random.choice([0, 0, 1, 2, 7]), None)
            generators = {"ackgen": self._generate_replies(dut), "waitreplygen": delays}
            WishboneSlave(dut, "export", clock, signals_dict=WISHBONE_PINS, **generators)
            return
        if protocol == "apb":
            interface = apb.ApbDevice(apb.ApbBus(dut, "export"), clock)
            interface.enable_backpressure()
        else:
            device = axi.AxiLiteSlave(axi.AxiLiteBus.from_prefix(dut, "export"), clock)
            stall_channels(interface := device.write_if)
        interface._write = self._record_write

    def _generate_replies(self, dut):
        """Yield the reply to each Wishbone request, which the model asks for as it arrives."""
        while True:
            assert dut.export_we.value and dut.export_sel.value == 0xF
            if (address := 4 * int(dut.export_adr.value)) in self.error_addresses:
                yield WISHBONE_ERR
            else:
                self.writes.append((address, int(dut.export_dat_w.value)))
                yield WISHBONE_ACK

    async def _record_write(self, address, data, *_):
        if address in self.error_addresses:
            raise APBPrivilegedErr  # both models convert this to an error response
        assert len(data) == 4
        self.writes.append((address, int.from_bytes(data, "little")))
