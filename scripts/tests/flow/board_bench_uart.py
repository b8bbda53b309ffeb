"""A USB serial adapter on the pins `rx` and `tx`, for cocotb."""

from itertools import groupby

import cocotb
from cocotb.queue import Queue
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer


class UartModel:
    """Sends bytes without gaps. A received byte is readable `latency_ps` after its stop bit."""

    def __init__(self, dut, bit_ps):
        self._dut, self._bit_ps, self.latency_ps = dut, bit_ps, 0
        self._outgoing, self._incoming = Queue(), Queue()
        self.idle_time_ps = 0  # when the last queued byte will have been sent
        dut.rx.value = 1
        cocotb.start_soon(self._transmit())
        cocotb.start_soon(self._monitor())

    def send(self, data):
        self._send_levels([(byte << 1 | 0x200) >> k & 1 for byte in data for k in range(10)])

    def send_break(self):
        self._send_levels([0] * 25 + [1] * 10)

    async def receive(self, count):
        data = bytearray()
        for _ in range(count):
            time_ps, byte = await self._incoming.get()
            if (delay_ps := time_ps + self.latency_ps - int(get_sim_time("ps"))) > 0:
                await Timer(delay_ps, "ps")
            data.append(byte)
        return bytes(data)

    def _send_levels(self, levels):
        start_ps = max(self.idle_time_ps, int(get_sim_time("ps")))
        self.idle_time_ps = start_ps + len(levels) * self._bit_ps
        self._outgoing.put_nowait(levels)

    async def _transmit(self):
        pin = self._dut.rx
        while True:
            for level, run in groupby(await self._outgoing.get()):
                pin.value = level
                await Timer(len(list(run)) * self._bit_ps, "ps")

    async def _monitor(self):
        while True:
            await self._dut.tx.falling_edge
            await Timer(self._bit_ps // 2, "ps")
            bits = []
            for _ in range(9):
                await Timer(self._bit_ps, "ps")
                bits.append(int(self._dut.tx.value))
            assert bits.pop() == 1, "no stop bit"
            byte = sum(bit << k for k, bit in enumerate(bits))
            self._incoming.put_nowait((int(get_sim_time("ps")), byte))
