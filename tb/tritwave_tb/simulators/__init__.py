"""The simulators' toolchains, the HDL harness and the launcher."""
