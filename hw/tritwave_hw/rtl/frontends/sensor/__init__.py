"""Sensor ports. Each converts its pin protocol to one stream of events."""
