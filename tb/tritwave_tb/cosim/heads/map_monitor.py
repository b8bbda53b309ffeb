"""Logs the maps on the pins `score`."""

from collections.abc import Coroutine
from functools import partial
from typing import Any

from ..monitors import monitor_maps
from .interface import Monitor


class MapMonitor(Monitor):
    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        return [monitor_maps(self.run.dut, partial(self.run.log_value, "map"))]

    async def read_window(self, window: int) -> None:
        run, driver = self.run, self.run.driver
        await driver.settle()
        if not (await driver.read("activity"))["skipped"]:
            if not run.dut.irq.value:
                await run.dut.irq.rising_edge
            await run.log_layer_counters()
            await driver.write("pending", result=1)
