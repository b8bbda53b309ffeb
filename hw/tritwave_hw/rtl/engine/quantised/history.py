"""The counters that make earlier windows' maps and states addressable."""

from amaranth import Module, Mux
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ....config import Config
from ...domains import ENGINE


def get_past_range(config: Config) -> range:
    """Return the range of a count of earlier windows. A state needs only one."""
    return range(max(config.history, 1 + bool(config.states)))


def get_rotation_range(config: Config) -> range:
    return range(config.map_depth if config.history > 1 else 1)


class WindowHistory(wiring.Component):
    """Counts the windows since a start or a skipped window, and rotates the feature-map RAM.

    Every address of that RAM is offset by `rotation`, which falls by 1 after each window. A word
    therefore moves up by one address a window, and consecutive addresses form a delay line. No map
    needs a pointer of its own, and no RAM is cleared: what is older than `past_count` reads as 0.

    Ports:
        window_done    : In(1)       A quantised network's last layer ends.
        window_skipped : In(1)       An inference runs no layer.
        past_count     : Out(range)  The earlier windows that count, saturating.
        rotation       : Out(range)  The offset of every address, modulo `config.map_depth`.
    """

    always_on = True

    def __init__(self, config: Config) -> None:
        self._config = config
        super().__init__(
            {
                **dict.fromkeys(("window_done", "window_skipped"), In(1)),
                "past_count": Out(get_past_range(config)),
                "rotation": Out(get_rotation_range(config)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, config, count, rotation = Module(), self._config, self.past_count, self.rotation
        with m.If(self.window_skipped):
            m.d[ENGINE] += count.eq(0)
        with m.Elif(self.window_done):
            m.d[ENGINE] += count.eq(count + (count != get_past_range(config)[-1]))
            m.d[ENGINE] += rotation.eq(Mux(rotation.any(), rotation - 1, config.map_depth - 1))
        return m
