"""Logs the scores, the result registers and the gesture pins."""

from collections.abc import Coroutine
from dataclasses import asdict
from typing import Any

from ..monitors import monitor_scores
from .interface import Monitor


class ClassMonitor(Monitor):
    def get_monitors(self) -> list[Coroutine[Any, Any, None]]:
        run, count = self.run, self._class_count  # a prototype head also scores its empty entries
        if not run.options.uses_timer:
            return []
        return [monitor_scores(run.dut, lambda row: run.log_value("scores", row[:count]))]

    def handle_window_start(self, window: int) -> None:
        if window > 0:
            self._log_gesture_pins()

    async def read_window(self, window: int) -> None:
        run, driver = self.run, self.run.driver
        await driver.settle()
        activity = await driver.read("activity")
        record: dict[str, Any] = {"activity": activity["count"], "result": None}
        if not activity["skipped"]:
            if not run.dut.irq.value:
                await run.dut.irq.rising_edge
            result = await driver.result(self._class_count)
            await run.log_layer_counters()
            run.log_value("scores", result.scores)
            record["result"] = asdict(result)
        record["gesture"] = await driver.read_gesture()
        record["wakeup"] = bool((await driver.read("pending"))["gesture"])
        await driver.write("pending", result=not activity["skipped"], gesture=1)
        run.log_value("registers", record)

    async def read_final_state(self) -> dict[str, Any]:
        self._log_gesture_pins()
        return {"last_scores": (await self.run.driver.result(self._class_count)).scores}

    @property
    def _class_count(self) -> int:
        return self.settings["class_count"]

    def _log_gesture_pins(self) -> None:
        """Call this once after each window, before the next one can change the pins."""
        dut = self.run.dut
        gesture = int(dut.gesture.value) if dut.gesture_valid.value else None
        self.run.log_value("gesture_pins", gesture)
