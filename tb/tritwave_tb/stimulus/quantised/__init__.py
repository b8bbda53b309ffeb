"""Random cores, graphs and inputs for the quantised operators."""
