"""The compiler, from a `Network` and a `Config` to a memory image. See `program.PASSES`."""

from .fit import choose_config, fit
from .legalisation import lowered
from .limits import DoesNotFit
from .program import Program, compile_network

__all__ = ["DoesNotFit", "Program", "choose_config", "compile_network", "fit", "lowered"]
