"""The golden model. It shares no code with the compiler or the RTL."""
