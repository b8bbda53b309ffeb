"""The engine as the consumer of a tensor stream."""

from amaranth import Module, ResetInserter, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..config import Config
from .domains import ENGINE
from .engine.engine import Engine
from .engine.quantised.engine import QuantisedEngine
from .frontends.interface import TensorStreamSignature


class Pipeline(wiring.Component):
    """Starts the engine on each tensor, and locks the tensor until the first layer has read it.

    tensor  : In(TensorStreamSignature)  The front end's output.
    enable  : In(1)   Run the network on each tensor.
    clear   : In(1)   Resets the engine's state. The network stays loaded.
    skip    : In(1)   In the cycle after `tensor.valid`: run no layer on that tensor.
    skipped : Out(1)  Pulse: `skip` has taken effect.
    busy    : Out(1)  An inference is in progress.
    store, loading, score, counts, trace : As in `Engine`.

    The domain `ENGINE` must run on `clear` and `tensor.valid`, and while `busy`.
    """

    def __init__(self, config: Config) -> None:
        self._engine = (QuantisedEngine if config.is_quantised else Engine)(config)
        engine_members = self._engine.signature.members
        super().__init__(
            {
                "tensor": In(TensorStreamSignature(config)),
                **dict.fromkeys(("enable", "clear", "skip"), In(1)),
                **dict.fromkeys(("skipped", "busy"), Out(1)),
                **{
                    name: engine_members[name]
                    for name in ("store", "loading", "score", "counts", "trace")
                },
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, engine, tensor = Module(), self._engine, self.tensor
        m.submodules.engine = ResetInserter({ENGINE: self.clear})(engine)
        wiring.connect(m, wiring.flipped(tensor.frames), engine.frames)
        wiring.connect(m, wiring.flipped(tensor.occupancy), engine.occupancy)
        wiring.connect(m, wiring.flipped(self.store), engine.store)
        wiring.connect(m, wiring.flipped(self.trace), engine.trace)
        started = Signal()
        m.d[ENGINE] += started.eq(engine.start)
        with m.If(engine.start | engine.release):
            m.d[ENGINE] += tensor.locked.eq(engine.start)
        m.d.comb += [
            engine.start.eq(tensor.valid & self.enable),
            engine.skip.eq(self.skipped),
            tensor.ready.eq(~engine.busy),
            self.skipped.eq(started & self.skip),
            self.busy.eq(engine.busy),
            self.loading.eq(engine.loading),
            self.score.eq(engine.score),
            self.counts.eq(engine.counts),
        ]
        return m
