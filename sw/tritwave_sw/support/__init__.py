"""Files, settings, subprocesses, caches and workers, for every package."""
