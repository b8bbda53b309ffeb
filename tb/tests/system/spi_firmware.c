/* The C driver over SPI, as a shared library. bench_spi.py supplies the SPI controller. */

#include "tritwave.h"

typedef void exchange_t(uint32_t device, uint8_t *bytes, uint32_t count);
static exchange_t *exchange;

void tritwave_spi_exchange(uint32_t device, uint8_t *bytes, uint32_t count)
{
    exchange(device, bytes, count);
}

int start_core(exchange_t *controller, uint32_t device)
{
    volatile tritwave_t *core = TRITWAVE_SPI_CORE(device);
    tritwave_status_t status;

    exchange = controller;
    if ((status = tritwave_load(core, &tritwave_network)))
        return status;
    return tritwave_start(core, &tritwave_network, TRITWAVE_SENSOR | TRITWAVE_INFER, 0x1000);
}

int32_t read_score(uint32_t device, uint32_t index)
{
    tritwave_result_t result;

    tritwave_read_result(TRITWAVE_SPI_CORE(device), &result);
    return result.scores[index];
}
