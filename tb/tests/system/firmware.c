/* Drives the core through the generated driver, and outputs each status and result. */

#include "tritwave.h"

#define CORE ((volatile tritwave_t *)0x40000000)
#define OUTPUT_WORD(word) (*(volatile uint32_t *)0x80000000 = (uint32_t)(word))

static void output_next_result(void)
{
    tritwave_result_t result;
    uint32_t irq_mask;
    __asm__ volatile(".insn r 0x0b, 4, 4, %0, x0, x0" : "=r"(irq_mask)); /* PicoRV32's waitirq */
    OUTPUT_WORD(tritwave_acknowledge(CORE));
    tritwave_read_result(CORE, &result);
    OUTPUT_WORD(result.sequence);
    OUTPUT_WORD(result.winner);
    OUTPUT_WORD(result.rejected);
    OUTPUT_WORD(tritwave_gesture(CORE));
    for (uint32_t i = 0; i < TRITWAVE_MAX_CLASSES; i++)
        OUTPUT_WORD(result.scores[i]);
}

static void write_frames(uint32_t first, uint32_t count, uint32_t pixels)
{
    for (uint32_t frame = first; frame < first + count; frame++) {
        tritwave_write_tile(CORE, frame % 4, 1, pixels);
        tritwave_tick(CORE);
    }
}

/* Learns the first entry from two windows, and moves it to the second. */
static void learn_class(uint32_t first_class)
{
    static tritwave_prototype_t prototype;

    OUTPUT_WORD(tritwave_learn(CORE, first_class - 1, 1));
    OUTPUT_WORD(tritwave_learn(CORE, first_class + TRITWAVE_LEARNED_CLASSES, 1));
    OUTPUT_WORD(tritwave_learn(CORE, first_class, 9));
    OUTPUT_WORD(tritwave_delete_class(CORE, first_class));
    OUTPUT_WORD(tritwave_end_example(CORE));
    OUTPUT_WORD(tritwave_acknowledge(CORE));

    OUTPUT_WORD(tritwave_learn(CORE, first_class, 2));
    write_frames(SPAN, 2 * STRIDE, 0xaaaaaaaa);
    OUTPUT_WORD(tritwave_wait_for_example(CORE));
    OUTPUT_WORD(tritwave_acknowledge(CORE) & TRITWAVE_FLAG(LEARNED));
    OUTPUT_WORD(tritwave_read_prototype(CORE, first_class, &prototype));
    OUTPUT_WORD(prototype.count);
    for (uint32_t i = 0; i < prototype.channels; i++)
        OUTPUT_WORD(prototype.values[i]);
    OUTPUT_WORD(tritwave_delete_class(CORE, first_class));
    OUTPUT_WORD(tritwave_load_prototype(CORE, first_class + 1, &prototype));
    prototype.values[0] = INT32_MAX;
    OUTPUT_WORD(tritwave_load_prototype(CORE, first_class + 1, &prototype));
}

/* The linker puts this section first, where the processor starts. */
__attribute__((section(".text.unlikely"))) int main(void)
{
    static const uint32_t other_core_image[] = {0x12345678};
    static tritwave_network_t invalid = {.image = other_core_image, .image_words = 1};
    const tritwave_network_t *network = &tritwave_network;

    OUTPUT_WORD(tritwave_load((volatile tritwave_t *)0x100, network));
    OUTPUT_WORD(tritwave_load(CORE, &invalid));
    invalid.image = network->image;
    invalid.image_words = network->image_words - 1;
    OUTPUT_WORD(tritwave_load(CORE, &invalid));
    OUTPUT_WORD(tritwave_start(CORE, network, TRITWAVE_INFER, 0));
    OUTPUT_WORD(tritwave_load(CORE, network));
    CORE->mask = TRITWAVE_FLAG(RESULT);

    OUTPUT_WORD(tritwave_start(CORE, network, TRITWAVE_INFER, 0));
    write_frames(0, SPAN, 0x55555555);
    output_next_result();
    learn_class(network->classes);

    OUTPUT_WORD(tritwave_set_thresholds(CORE, 1, 2));
    OUTPUT_WORD(tritwave_set_wake(CORE, 0, 0));
    OUTPUT_WORD(tritwave_set_wake(CORE, TRITWAVE_MAX_CLASSES, 1));
    uint32_t mode = TRITWAVE_TIMER | TRITWAVE_SENSOR | TRITWAVE_INFER | TRITWAVE_VOTES(3);
    OUTPUT_WORD(tritwave_start(CORE, network, mode, 0));
    for (;;)
        output_next_result();
}
