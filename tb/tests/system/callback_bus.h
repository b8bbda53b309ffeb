/* Routes the driver's accesses to two functions, which a test bench provides. */

#include <stdint.h>

extern uint32_t (*read_callback)(uintptr_t address);
extern void (*write_callback)(uintptr_t address, uint32_t word);

#define TRITWAVE_READ(pointer) read_callback((uintptr_t)(pointer))
#define TRITWAVE_WRITE(pointer, word) write_callback((uintptr_t)(pointer), word)
