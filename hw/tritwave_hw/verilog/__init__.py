"""Verilog export."""

from .prefix import prefix_modules
from .writer import core_instance, to_verilog

__all__ = ["core_instance", "prefix_modules", "to_verilog"]
