"""The contract between the compiler, the drivers and the RTL. It contains no RTL."""
