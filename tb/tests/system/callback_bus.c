#include "callback_bus.h"

uint32_t (*read_callback)(uintptr_t address);
void (*write_callback)(uintptr_t address, uint32_t word);
