"""The detection head."""
