"""The names of the clock domains. `clock_tree` describes how they are gated."""

# Free-running clocks. Without `Config.separate_clocks`, only `MAIN` exists.
MAIN = "sync"
SENSOR = "sensor"
BUS = "bus"

# The first gate of `MAIN` and of `SENSOR`, which asynchronous pins can open.
ROOT = "root"
SENSOR_ROOT = "sensor_root"

PORT = "port"  # the state machines of the sensor ports
AWAKE = "awake"  # no registers: the parent of `ACTIVE` and of the front end's domains
TIMER = "timer"  # the upper bits of the frame timer
ACTIVE = "active"  # the register file and the head
ENGINE = "engine"  # the engine, the exporter and the frame buffer's read port
LOAD = "load"  # the engine's weight registers
STORE = "store"  # the image loader and the memories that it writes
