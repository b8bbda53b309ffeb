"""The ternary accelerator."""
