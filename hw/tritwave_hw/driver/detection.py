"""The driver's methods for boxes and output maps."""

from tritwave_sw.ir.detection import LOGIT_RANGE
from tritwave_sw.ir.validation import require, require_integer
from tritwave_sw.reference.detection import Box, BoxList

from ..target.detection import BOX_REGISTERS
from .base import BaseDriver
from .settings import to_word_address


class DetectionDriver(BaseDriver):
    async def set_map_export(self, address: int | None) -> None:
        """Stop the core, and have it write each output map from `address` up, or none."""
        require("map_export" in self._registers, "map export needs export = true and output_words")
        base = to_word_address("address", address)
        await self.stop()
        await self.write("map_export", enable=address is not None, base=base)

    async def set_detection(
        self, *, threshold: int | None = None, max_boxes: int | None = None
    ) -> None:
        """Override the loaded detector's settings from the next window until the next `load`.

        `threshold` is a fixed-point logit. An argument of None keeps the current value.
        """
        self._check_has_boxes()
        fields = await self.read("detection_settings")
        if threshold is not None:
            require_integer("threshold", threshold, *LOGIT_RANGE)
            fields["threshold"] = threshold % (LOGIT_RANGE[1] - LOGIT_RANGE[0] + 1)
        if max_boxes is not None:
            require_integer("max_boxes", max_boxes, 1, self._config.boxes)
            fields["max_boxes"] = max_boxes
        await self.write("detection_settings", **fields)

    async def read_boxes(self) -> tuple[int, BoxList]:
        """Return the last window's sequence number and list, even if another arrives meanwhile."""
        self._check_has_boxes()
        summary, boxes = await self.read("detection_list"), []
        for rank in range(summary["count"]):
            fields: dict[str, int] = {}
            for name in BOX_REGISTERS:
                fields |= await self.read(f"box_{rank}_{name}")
            boxes.append(Box(**{key: (value ^ 0x8000) - 0x8000 for key, value in fields.items()}))
        return summary["sequence"], BoxList(tuple(boxes), bool(summary["overflow"]))

    def _check_has_boxes(self) -> None:
        require(self._config.boxes > 0, "the core has no detection head: its boxes is 0")
