/* Access to a core with `bus = "spi"`. Compile with -DTRITWAVE_BUS_HEADER='"tritwave_spi.h"'. */

#ifndef TRITWAVE_SPI_H
#define TRITWAVE_SPI_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The driver's `core` argument for the chip select `device`. The driver never dereferences it. */
#define TRITWAVE_SPI_CORE(device) ((volatile tritwave_t *)(((uintptr_t)(device) + 1) << 12))

#define TRITWAVE_READ(pointer) tritwave_spi_read((uintptr_t)(pointer))
#define TRITWAVE_WRITE(pointer, word) tritwave_spi_write((uintptr_t)(pointer), word)

/* You provide this. With the chip select `device` low, it sends `count` bytes, and replaces each
 * with the byte that it receives. */
void tritwave_spi_exchange(uint32_t device, uint8_t *bytes, uint32_t count);

static inline void tritwave_spi_send_frame(uintptr_t address, uint8_t frame[7])
{
    frame[0] |= address >> 8 & 0x0F;
    frame[1] = address & 0xFF;
    tritwave_spi_exchange((uint32_t)(address >> 12) - 1, frame, 7);
}

/* Returns all ones unless the core accepts the read, which the driver reports as no core. */
static inline uint32_t tritwave_spi_read(uintptr_t address)
{
    uint8_t frame[7] = {0};
    uint32_t word = 0;

    tritwave_spi_send_frame(address, frame);
    for (int i = 3; i < 7; i++)
        word = word << 8 | frame[i];
    return (frame[2] & 3) == 1 ? word : UINT32_MAX;
}

/* The driver reads back each step that can be refused, so the status byte is not needed. */
static inline void tritwave_spi_write(uintptr_t address, uint32_t word)
{
    uint8_t frame[7] = {0x80};

    for (int i = 0; i < 4; i++)
        frame[5 - i] = word >> 8 * i & 0xFF;
    tritwave_spi_send_frame(address, frame);
}

#ifdef __cplusplus
}
#endif

#endif
