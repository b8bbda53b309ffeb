"""The frame format of the SPI host port. All values are sent most significant bit first.

    write: header, then for each word: the word, its status
    read:  header, then for each word: its status, the word

Every word of a frame goes to the header's address. A transfer starts with the first clock of its
status byte.
"""

HEADER_BITS, WORD_BITS, STATUS_BITS = 16, 32, 8
WRITE_FLAG = 1 << HEADER_BITS - 1  # the header's low bits are the byte address

# The last two bits of a status byte. With 0, the response was late, and the rest of the frame is
# ignored. Before those bits, SDO rises when the response is ready.
RESPONSE_BITS = 2
ACCEPTED, REFUSED = 0b01, 0b10
