"""The C driver in `driver.so`, with its transfers on a simulated bus."""

import ctypes
from contextlib import suppress
from pathlib import Path

from cocotb.task import bridge, resume

from tritwave_hw.driver import BusError

CORE = 0x1000
OK, REFUSED, INFER = 0, 4, 4


def load_c_driver(bus):
    """Return a caller of `tritwave_NAME`, and the network's address. A bus error is ignored."""

    @resume
    async def read_word(address):
        return await bus.read(address - CORE)

    @resume
    async def write_word(address, word):
        with suppress(BusError):
            await bus.write(address - CORE, [word])

    library = ctypes.CDLL(str(Path("driver.so").absolute()))
    callbacks = {
        "read_callback": ctypes.CFUNCTYPE(ctypes.c_uint32, ctypes.c_size_t)(read_word),
        "write_callback": ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_uint32)(write_word),
    }
    for name, callback in callbacks.items():
        ctypes.c_void_p.in_dll(library, name).value = ctypes.cast(callback, ctypes.c_void_p).value

    @bridge
    def call_function(name, *arguments):
        return library[f"tritwave_{name}"](ctypes.c_void_p(CORE), *arguments)

    library.callbacks = callbacks  # keeps them alive
    return call_function, ctypes.byref(ctypes.c_char.in_dll(library, "tritwave_network"))
