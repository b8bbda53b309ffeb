"""Line and toggle coverage of the generated Verilog, by Verilator."""
