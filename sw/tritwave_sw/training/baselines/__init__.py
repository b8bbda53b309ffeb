"""Float models, which are accuracy baselines and run on no core."""
