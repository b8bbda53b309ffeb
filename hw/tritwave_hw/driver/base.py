"""The driver's methods for any core: loading, starting, input and flags."""

from collections.abc import Iterable, Sequence

import numpy as np

from tritwave_sw.errors import InputError
from tritwave_sw.frames.builder import View
from tritwave_sw.ir.image import Pixels
from tritwave_sw.ir.inputs import InputEncoder
from tritwave_sw.ir.validation import require
from tritwave_sw.network import Shape, Trits

from ..config import Config
from ..host.register_map import pack_wake_mask, registers
from ..target.geometry import TILE
from ..target.image_input import PIXELS_PER_WORD
from .audio import AudioMode, get_audio_words
from .bus import Bus, BusError
from .settings import Mode, setting_words

MAX_POLLS = 1 << 20  # reads of `status`, each of at least two cycles, before a wait times out


class BaseDriver:
    def __init__(self, bus: Bus, config: Config, max_polls: int = MAX_POLLS) -> None:
        self._max_polls = max_polls
        self._bus, self._config, self._registers = bus, config, registers(config)
        self._image_shape: Shape | None = None  # of the input at the last `start`

    async def read(self, name: str) -> dict[str, int]:
        """Return a register's fields."""
        register = self._registers[name]
        return register.unpack(await self._bus.read(register.address))

    async def write(self, name: str, **fields: int) -> None:
        """Write a register. Fields that are not given are 0."""
        register = self._registers[name]
        await self._bus.write(register.address, [register.pack(fields)])

    async def load(self, image: Sequence[int]) -> None:
        """Stop the core, and load a network with its rejection settings."""
        if (fingerprint := (await self.read("fingerprint"))["value"]) != image[0]:
            raise InputError(
                "the image was compiled for a core with another configuration: its fingerprint "
                f"is {image[0]:#010x}, and the core's is {fingerprint:#010x}"
            )
        await self.stop()
        await self.write("command", load=1)
        await self._bus.write(self._registers["image"].address, image)
        if not (await self.read("status"))["loaded"]:
            raise InputError(
                f"the core refused the image of {len(image)} words as damaged or incomplete"
            )

    async def start(
        self, stage: InputEncoder, view: View | None = None, mode: Mode | None = None
    ) -> None:
        """Restart the core, with empty frames. Only an event input has a `view`."""
        require(self._config.frontend != "audio", "an audio core starts with start_audio")
        await self._restart(setting_words(self._config, stage, view, mode or Mode()))
        self._image_shape = stage.shape

    async def start_audio(self, mode: AudioMode) -> None:
        """Restart an audio core, with empty filters."""
        await self._restart(get_audio_words(self._config, mode))

    async def _restart(self, words: dict[str, int]) -> None:
        await self.stop()
        for name, word in words.items():
            await self._bus.write(self._registers[name].address, [word])
        await self.write("control", run=1)

    async def stop(self) -> None:
        """Stop taking events, and wait for the window in progress."""
        try:
            await self.settle()
        except TimeoutError:
            await self.write("control", run=0)
            raise
        await self.write("control", run=0)
        await self._wait_until_clear("busy")

    async def settle(self) -> None:
        """Wait until the host's last tick has closed its frame, or its last image has been read."""
        if not (await self.read("settings_mode")).get("timer"):
            await self._wait_until_clear("tick_waiting")

    async def wait_until_idle(self) -> None:
        """Wait until the window of the host's last tick, if it closed one, has been processed."""
        await self.settle()
        await self._wait_until_clear("busy")

    async def _wait_until_clear(self, field: str, name: str = "status") -> dict[str, int]:
        """Return the fields of register `name` once `field` is 0."""
        register = self._registers[name]
        for _ in range(self._max_polls):
            word = await self._bus.read(register.address)
            status = register.unpack(word)
            if word != register.pack(status):
                raise BusError(f"{name} reads {word:#010x}: the core does not respond")
            if not status[field]:
                return status
        raise TimeoutError(f"{name}.{field} is still set after max_polls = {self._max_polls} reads")

    async def run_memory_test(self) -> bool:
        """Stop the core, and return whether every RAM passes. Load the network again afterwards."""
        if not self._config.memory_test:
            raise InputError("the memory test needs a core with memory_test = true")
        await self.stop()
        await self.write("memory_test", start=1)
        await self._wait_until_clear("busy")
        return bool((await self.read("memory_test"))["passed"])

    async def set_rejection(
        self,
        *,
        min_activity: int | None = None,
        min_margin: int | None = None,
        skip_idle: bool | None = None,
        wake_classes: Iterable[int] | None = None,
    ) -> None:
        """Override the loaded network's settings until the next `load`, also while running.

        `wake_classes` holds class indices. An argument of None keeps the current value.
        """
        require(
            "gesture" in self._registers or (min_margin is None and wake_classes is None),
            "min_margin and wake_classes need a core that classifies",
        )
        words = {} if wake_classes is None else pack_wake_mask(self._config, wake_classes)
        overrides: dict[str, dict[str, int | None]] = {
            "rejection_thresholds": {"min_activity": min_activity, "min_margin": min_margin},
            "rejection_policy": {"skip_idle": skip_idle},
        }
        for name, fields in overrides.items():
            if changes := {key: value for key, value in fields.items() if value is not None}:
                words[name] = self._registers[name].pack(await self.read(name) | changes)
        for name, word in words.items():
            await self._bus.write(self._registers[name].address, [word])

    async def tick(self) -> None:
        await self.settle()
        await self.write("command", tick=1)

    async def write_frame(self, frame: Trits) -> None:
        """Fill the open frame, which is empty so far, with trits shaped (rows, columns)."""
        padded = np.pad(frame, [(0, -size % TILE) for size in frame.shape]) % 3
        tiles = padded.reshape(-1, TILE, padded.shape[1] // TILE, TILE).swapaxes(1, 2)
        words = tiles.reshape(*tiles.shape[:2], -1) @ 4 ** np.arange(TILE * TILE)
        await self.settle()
        for y, x in np.argwhere(words).tolist():
            await self.write("tile_at", x=x, y=y)
            await self.write("tile", pixels=int(words[y, x]))

    async def write_image(self, frame: Pixels) -> None:
        """Write a frame of the network's input shape, (channels, rows, columns), to an image core.

        It waits until the engine has read the previous frame. The last pixel starts the inference.
        """
        require(self._config.frontend == "image", 'write_image needs frontend = "image"')
        require(
            frame.dtype == np.uint8 and frame.ndim == 3,
            f"a frame must be uint8 with 3 axes, not {frame.dtype} with shape {frame.shape}",
        )
        require(
            self._image_shape in (None, frame.shape),
            f"the frame has shape {frame.shape}, and the network's input {self._image_shape}",
        )
        pixels = np.pad(frame.transpose(1, 2, 0).ravel(), (0, -frame.size % PIXELS_PER_WORD))
        await self.settle()
        await self._bus.write(self._registers["pixels"].address, pixels.view("<u4").tolist())

    async def acknowledge(self) -> set[str]:
        """Clear the pending flags, and return their names."""
        flags = await self.read("pending")
        await self.write("pending", **flags)
        return {name for name, value in flags.items() if value}

    async def _read_signed(self, names: Iterable[str]) -> list[int]:
        words = [(await self.read(name))["value"] for name in names]
        return list(np.array(words, np.uint32).view(np.int32).tolist())

    async def counters(self, group: str = "counters") -> dict[str, int]:
        """Return the event, frame and loss counters, or a layer's for `group` = `layer_N`."""
        names = [name for name in self._registers if name.startswith(f"{group}_")]
        return {name[len(group) + 1 :]: (await self.read(name))["count"] for name in names}
