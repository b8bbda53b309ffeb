"""Logs the output maps, and the detection head's list and flags."""

from collections.abc import Coroutine
from typing import Any

from .map_monitor import MapMonitor


class DetectionMonitor(MapMonitor):
    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        return super().get_monitors() if self.run.config.trace else []

    async def read_window(self, window: int) -> None:
        run, driver = self.run, self.run.driver
        await super().read_window(window)
        activity, flags = await driver.read("activity"), await driver.read("pending")
        await driver.write("pending", boxes=1, box_overflow=1)
        record = {"activity": activity["count"], "skipped": bool(activity["skipped"])}
        record |= {name: bool(flags[name]) for name in ("boxes", "box_overflow")}
        run.log_value("registers", record | await self._read_list())

    async def read_final_state(self) -> dict[str, Any]:
        return {"last_list": await self._read_list(), "has_maps": self.run.config.trace}

    async def _read_list(self) -> dict[str, Any]:
        sequence, box_list = await self.run.driver.read_boxes()
        return {"sequence": sequence, "list": box_list.boxes, "overflow": box_list.overflow}
