"""The hardware's parameters, and the presets."""

from .core import Config
from .parameters import INTEGRATION_PARAMETERS, QUANTISED_PARAMETERS, Port
from .presets import PRESETS

__all__ = ["INTEGRATION_PARAMETERS", "PRESETS", "QUANTISED_PARAMETERS", "Config", "Port"]
