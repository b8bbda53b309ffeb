"""The quantised operators: extensions of the serial engine, with `Config.activation_bits`."""
