"""Mutation testing: select mutants, inject them into the Verilog, and evaluate the results."""
