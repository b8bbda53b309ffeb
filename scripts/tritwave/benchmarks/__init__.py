"""The benchmarks whose results the documentation reports."""
