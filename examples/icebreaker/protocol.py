"""The serial protocol. Values are sent most significant byte first.

    event:  0yyyyyyy xxxxxxxp                 no reply; p is 1 for ON
    read:   10000000 + word address (2 bytes)  reply: status, word (4 bytes)
    write:  11000000 + word address, word      reply: status

The board executes the commands in order. A break resets it.
"""

CLOCK_HZ = 12_000_000
BAUD = 4_000_000  # the FT2232H divides its 12 MHz baud clock by 3, as the board does
COORDINATE_BITS = 7
TRANSFER_FLAG, WRITE_FLAG = 0x8000, 0x4000

# Bits of the status byte.
REFUSED = 0b01  # the core answered with a bus error
OVERFLOW = 0b10  # the board has dropped a byte since its reset
