"""The technology-dependent cells: RAMs, clock gates, isolation and the power switch."""
