/* Prints the status of each driver function that waits, with memory in place of the core. */

#include <stdio.h>
#include <string.h>

#include "tritwave.h"

static void print_statuses(volatile tritwave_t *core)
{
    printf("%d ", tritwave_load(core, &tritwave_network));
    printf("%d ", tritwave_start(core, &tritwave_network, TRITWAVE_INFER, 0));
    printf("%d ", tritwave_stop(core));
    printf("%d ", tritwave_tick(core));
    printf("%d \n", tritwave_write_tile(core, 0, 0, 1));
}

int main(void)
{
    tritwave_t core;

    memset(&core, 0xff, sizeof core);
    print_statuses(&core);

    memset(&core, 0, sizeof core);
    core.id = TRITWAVE__ID__MAGIC_reset;
    core.fingerprint = tritwave_network.image[0];
    core.status = TRITWAVE__STATUS__TICK_WAITING_bm;
    print_statuses(&core);

    core.status = TRITWAVE__STATUS__BUSY_bm;
    print_statuses(&core);

    core.learning.example = TRITWAVE__LEARNING__EXAMPLE__ACTIVE_bm;
    printf("%d ", tritwave_wait_for_example(&core));
    core.learning.example = UINT32_MAX;
    printf("%d \n", tritwave_wait_for_example(&core));
    return 0;
}
