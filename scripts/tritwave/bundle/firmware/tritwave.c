/* A system may ignore a bus error, so each step that can be refused is read back. */

#include "tritwave.h"

#define FIELD(word, name) (((word) & TRITWAVE__##name##_bm) >> TRITWAVE__##name##_bp)

static int is_core(volatile tritwave_t *core)
{
    return TRITWAVE_READ(&core->id) == TRITWAVE__ID__MAGIC_reset;
}

static tritwave_status_t poll_register(volatile uint32_t *address, uint32_t defined, uint32_t mask)
{
    for (uint32_t poll = 0; poll < TRITWAVE_MAX_POLLS; poll++) {
        uint32_t word = TRITWAVE_READ(address);
        if (word & ~defined) /* as on a bus that reads all ones */
            return TRITWAVE_NO_CORE;
        if (!(word & mask))
            return TRITWAVE_OK;
    }
    return TRITWAVE_TIMEOUT;
}

static tritwave_status_t wait_until_clear(volatile tritwave_t *core, uint32_t status_mask)
{
    const uint32_t defined = TRITWAVE__STATUS__BUSY_bm | TRITWAVE__STATUS__TICK_WAITING_bm |
                             TRITWAVE__STATUS__LOADED_bm;

    return poll_register(&core->status, defined, status_mask);
}

/* Waits until the host's last tick has closed its frame. The timer's ticks are not waited for. */
static tritwave_status_t wait_for_tick(volatile tritwave_t *core)
{
#ifdef TRITWAVE__SETTINGS__MODE__TIMER_bm
    if (TRITWAVE_READ(&core->settings.mode) & TRITWAVE_TIMER)
        return wait_until_clear(core, 0);
#endif
    return wait_until_clear(core, TRITWAVE__STATUS__TICK_WAITING_bm);
}

#ifdef TRITWAVE__REJECTION__THRESHOLDS__MIN_ACTIVITY_bm
static tritwave_status_t write_bits(volatile tritwave_t *core, volatile uint32_t *address,
                                    uint32_t mask, uint32_t bits)
{
    uint32_t word;

    if (!is_core(core))
        return TRITWAVE_NO_CORE;
    word = (TRITWAVE_READ(address) & ~mask) | (bits & mask);
    TRITWAVE_WRITE(address, word);
    return TRITWAVE_READ(address) == word ? TRITWAVE_OK : TRITWAVE_REFUSED;
}
#endif

tritwave_status_t tritwave_load(volatile tritwave_t *core, const tritwave_network_t *network)
{
    tritwave_status_t status;

    if (!is_core(core))
        return TRITWAVE_NO_CORE;
    if (!network->image_words)
        return TRITWAVE_BAD_IMAGE;
    if (TRITWAVE_READ(&core->fingerprint) != network->image[0])
        return TRITWAVE_WRONG_CORE;
    if ((status = tritwave_stop(core)))
        return status;
    TRITWAVE_WRITE(&core->command, TRITWAVE__COMMAND__LOAD_bm);
    for (uint32_t i = 0; i < network->image_words; i++)
        TRITWAVE_WRITE(&core->image, network->image[i]);
    return FIELD(TRITWAVE_READ(&core->status), STATUS__LOADED) ? TRITWAVE_OK : TRITWAVE_BAD_IMAGE;
}

#ifdef TRITWAVE__SETTINGS__WINDOW__FRAMES_bm
/* Returns whether the event front end has taken the settings. */
static int write_settings(volatile tritwave_t *core, const tritwave_network_t *network,
                          uint32_t mode, uint32_t export_address)
{
    const uint32_t *words = (const uint32_t *)&network->settings;
    volatile uint32_t *settings = (volatile uint32_t *)&core->settings;

    for (uint32_t i = 0; i < sizeof network->settings / sizeof *words; i++) {
        TRITWAVE_WRITE(&settings[i], words[i]);
        if (TRITWAVE_READ(&settings[i]) != words[i]) /* too wide for this core */
            return 0;
    }
    TRITWAVE_WRITE(&core->settings.export_at, export_address);
    return !(mode & TRITWAVE_EXPORT) || TRITWAVE_READ(&core->settings.export_at) == export_address;
}
#endif

tritwave_status_t tritwave_start(volatile tritwave_t *core, const tritwave_network_t *network,
                                 uint32_t mode, uint32_t export_address)
{
    tritwave_status_t status;

    if (!is_core(core))
        return TRITWAVE_NO_CORE;
    if ((status = tritwave_stop(core)))
        return status;
#ifdef TRITWAVE__SETTINGS__WINDOW__FRAMES_bm
    if (!write_settings(core, network, mode, export_address))
        return TRITWAVE_REFUSED;
#else
    (void)network, (void)export_address;
#endif
    TRITWAVE_WRITE(&core->settings.mode, mode);
    if (TRITWAVE_READ(&core->settings.mode) != mode)
        return TRITWAVE_REFUSED;
    tritwave_acknowledge(core);
    TRITWAVE_WRITE(&core->control, TRITWAVE__CONTROL__RUN_bm);
    return FIELD(TRITWAVE_READ(&core->control), CONTROL__RUN) ? TRITWAVE_OK : TRITWAVE_REFUSED;
}

#ifdef TRITWAVE__AUDIO__INPUT__PORT_bm
tritwave_status_t tritwave_start_audio(volatile tritwave_t *core, const tritwave_network_t *network,
                                       uint32_t mode, uint32_t input, uint32_t gain)
{
    uint32_t word = input | gain << TRITWAVE__AUDIO__INPUT__GAIN_bp |
                    network->half_period << TRITWAVE__AUDIO__INPUT__HALF_PERIOD_bp;
    tritwave_status_t status;

    if (input >> TRITWAVE__AUDIO__INPUT__GAIN_bp || gain >> TRITWAVE__AUDIO__INPUT__GAIN_bw)
        return TRITWAVE_REFUSED;
    if (!is_core(core))
        return TRITWAVE_NO_CORE;
    if ((status = tritwave_stop(core)) ||
        (status = write_bits(core, &core->audio.input, UINT32_MAX, word)))
        return status;
    return tritwave_start(core, network, mode, 0);
}

uint32_t tritwave_count_lost_samples(volatile tritwave_t *core)
{
    return TRITWAVE_READ(&core->audio.lost);
}
#endif

#ifdef TRITWAVE__REJECTION__THRESHOLDS__MIN_ACTIVITY_bm
tritwave_status_t tritwave_set_thresholds(volatile tritwave_t *core, uint16_t min_activity,
                                          uint16_t min_margin)
{
    uint32_t word = (uint32_t)min_activity << TRITWAVE__REJECTION__THRESHOLDS__MIN_ACTIVITY_bp;

#ifdef TRITWAVE__REJECTION__THRESHOLDS__MIN_MARGIN_bm
    word |= (uint32_t)min_margin << TRITWAVE__REJECTION__THRESHOLDS__MIN_MARGIN_bp;
#else
    if (min_margin)
        return TRITWAVE_REFUSED;
#endif
    return write_bits(core, &core->rejection.thresholds, UINT32_MAX, word);
}

tritwave_status_t tritwave_set_skip_idle(volatile tritwave_t *core, int enable)
{
    uint32_t mask = TRITWAVE__REJECTION__POLICY__SKIP_IDLE_bm;
    return write_bits(core, &core->rejection.policy, mask, enable ? mask : 0);
}
#endif

#ifdef TRITWAVE_MAX_CLASSES
tritwave_status_t tritwave_set_wake(volatile tritwave_t *core, uint32_t class_index, int enable)
{
    uint32_t mask = (uint32_t)1 << class_index % 32;

    if (class_index >= TRITWAVE_MAX_CLASSES)
        return TRITWAVE_REFUSED;
    return write_bits(core, &core->rejection.wake[class_index / 32], mask, enable ? mask : 0);
}
#endif

tritwave_status_t tritwave_stop(volatile tritwave_t *core)
{
    tritwave_status_t status = wait_for_tick(core);
    TRITWAVE_WRITE(&core->control, 0);
    return status ? status : wait_until_clear(core, TRITWAVE__STATUS__BUSY_bm);
}

#ifdef TRITWAVE__MEMORY_TEST__START_bm
tritwave_status_t tritwave_run_memory_test(volatile tritwave_t *core, int *passed)
{
    tritwave_status_t status;

    *passed = 0;
    if (!is_core(core))
        return TRITWAVE_NO_CORE;
    if ((status = tritwave_stop(core)))
        return status;
    TRITWAVE_WRITE(&core->memory_test, TRITWAVE__MEMORY_TEST__START_bm);
    if (!(status = wait_until_clear(core, TRITWAVE__STATUS__BUSY_bm)))
        *passed = FIELD(TRITWAVE_READ(&core->memory_test), MEMORY_TEST__PASSED);
    return status;
}
#endif

#ifdef TRITWAVE__TILE__PIXELS_bm
tritwave_status_t tritwave_tick(volatile tritwave_t *core)
{
    tritwave_status_t status = wait_for_tick(core);
    if (!status)
        TRITWAVE_WRITE(&core->command, TRITWAVE__COMMAND__TICK_bm);
    return status;
}

tritwave_status_t tritwave_write_tile(volatile tritwave_t *core, uint32_t x, uint32_t y,
                                      uint32_t pixels)
{
    tritwave_status_t status = wait_for_tick(core);
    if (!status) {
        TRITWAVE_WRITE(&core->tile_at,
                       x << TRITWAVE__TILE_AT__X_bp | y << TRITWAVE__TILE_AT__Y_bp);
        TRITWAVE_WRITE(&core->tile, pixels);
    }
    return status;
}
#endif

#ifdef TRITWAVE__PIXELS__WORD_bm
tritwave_status_t tritwave_write_image(volatile tritwave_t *core, const tritwave_network_t *network,
                                       const uint8_t *pixels)
{
    tritwave_status_t status = wait_for_tick(core);

    if (status)
        return status;
    if (!FIELD(TRITWAVE_READ(&core->control), CONTROL__RUN))
        return TRITWAVE_REFUSED;
    for (uint32_t start = 0; start < network->frame_bytes; start += 4) {
        uint32_t word = 0;
        for (uint32_t i = 0; i < 4 && start + i < network->frame_bytes; i++)
            word |= (uint32_t)pixels[start + i] << 8 * i;
        TRITWAVE_WRITE(&core->pixels, word);
    }
    return TRITWAVE_OK;
}
#endif

#ifdef TRITWAVE__MAP_EXPORT__ENABLE_bm
tritwave_status_t tritwave_set_map_export(volatile tritwave_t *core, int enable, uint32_t address)
{
    uint32_t word = enable ? address | TRITWAVE__MAP_EXPORT__ENABLE_bm : 0;
    tritwave_status_t status;

    if (enable && address % 4)
        return TRITWAVE_REFUSED;
    status = tritwave_stop(core);
    return status ? status : write_bits(core, &core->map_export, UINT32_MAX, word);
}
#endif

uint32_t tritwave_acknowledge(volatile tritwave_t *core)
{
    uint32_t flags = TRITWAVE_READ(&core->pending);
    TRITWAVE_WRITE(&core->pending, flags);
    return flags;
}

#ifdef TRITWAVE_MAX_CLASSES
void tritwave_read_result(volatile tritwave_t *core, tritwave_result_t *result)
{
    uint32_t head = TRITWAVE_READ(&core->result);
    result->sequence = FIELD(head, RESULT__SEQUENCE);
    result->winner = FIELD(head, RESULT__WINNER);
    result->rejected = FIELD(head, RESULT__REJECTED);
    for (uint32_t i = 0; i < TRITWAVE_MAX_CLASSES; i++)
        result->scores[i] = (int32_t)TRITWAVE_READ(&core->score[i]);
}

int tritwave_gesture(volatile tritwave_t *core)
{
    uint32_t word = TRITWAVE_READ(&core->gesture);
    return FIELD(word, GESTURE__VALID) ? (int)FIELD(word, GESTURE__WINNER) : -1;
}
#endif

#ifdef TRITWAVE_MAX_BOXES

#define SIGNED_FIELD(word, name) ((int16_t)((int32_t)(FIELD(word, name) ^ 0x8000) - 0x8000))

tritwave_status_t tritwave_set_detection(volatile tritwave_t *core, int32_t threshold,
                                         uint32_t max_boxes)
{
    const int32_t limit = (int32_t)1 << (TRITWAVE__DETECTION__SETTINGS__THRESHOLD_bw - 1);
    uint32_t word = (uint32_t)threshold & TRITWAVE__DETECTION__SETTINGS__THRESHOLD_bm;

    if (threshold < -limit || threshold >= limit || !max_boxes || max_boxes > TRITWAVE_MAX_BOXES)
        return TRITWAVE_REFUSED;
    word |= max_boxes << TRITWAVE__DETECTION__SETTINGS__MAX_BOXES_bp;
    return write_bits(core, &core->detection.settings, UINT32_MAX, word);
}

tritwave_status_t tritwave_read_boxes(volatile tritwave_t *core, tritwave_box_list_t *list)
{
    uint32_t summary = TRITWAVE_READ(&core->detection.list);

    list->count = 0;
    if (FIELD(summary, DETECTION__LIST__COUNT) > TRITWAVE_MAX_BOXES)
        return TRITWAVE_NO_CORE;
    list->sequence = FIELD(summary, DETECTION__LIST__SEQUENCE);
    list->count = FIELD(summary, DETECTION__LIST__COUNT);
    list->overflow = FIELD(summary, DETECTION__LIST__OVERFLOW);
    for (uint32_t i = 0; i < list->count; i++) {
        uint32_t score = TRITWAVE_READ(&core->box[i].score);
        uint32_t centre = TRITWAVE_READ(&core->box[i].centre);
        uint32_t size = TRITWAVE_READ(&core->box[i].size);
        tritwave_box_t *box = &list->boxes[i];

        box->class_index = SIGNED_FIELD(score, BOXX__SCORE__CLASS_INDEX);
        box->logit = SIGNED_FIELD(score, BOXX__SCORE__LOGIT);
        box->centre_x = SIGNED_FIELD(centre, BOXX__CENTRE__CENTRE_X);
        box->centre_y = SIGNED_FIELD(centre, BOXX__CENTRE__CENTRE_Y);
        box->width = SIGNED_FIELD(size, BOXX__SIZE__WIDTH);
        box->height = SIGNED_FIELD(size, BOXX__SIZE__HEIGHT);
    }
    return TRITWAVE_OK;
}

#endif

#ifdef TRITWAVE_LEARNED_CLASSES

static uint32_t read_channel_count(volatile tritwave_t *core)
{
    return FIELD(TRITWAVE_READ(&core->learning.table), LEARNING__TABLE__CHANNELS);
}

/* Selects a class after the built-in ones, also one beyond the table. */
static tritwave_status_t select_class(volatile tritwave_t *core, uint32_t class_index)
{
    uint32_t first_class, entry;

    if (!is_core(core))
        return TRITWAVE_NO_CORE;
    first_class = FIELD(TRITWAVE_READ(&core->learning.table), LEARNING__TABLE__FIRST_CLASS);
    if (!read_channel_count(core) || class_index < first_class ||
        FIELD(TRITWAVE_READ(&core->learning.example), LEARNING__EXAMPLE__ACTIVE))
        return TRITWAVE_REFUSED;
    entry = class_index - first_class;
    entry = entry < TRITWAVE_LEARNED_CLASSES ? entry : TRITWAVE_LEARNED_CLASSES;
    TRITWAVE_WRITE(&core->learning.select, first_class + entry);
    return entry < TRITWAVE_LEARNED_CLASSES ? TRITWAVE_OK : TRITWAVE_TABLE_FULL;
}

tritwave_status_t tritwave_learn(volatile tritwave_t *core, uint32_t class_index,
                                 uint32_t window_count)
{
    tritwave_status_t status;

    if (!window_count || window_count > TRITWAVE__LEARNING__EXAMPLE__WINDOWS_bm)
        return TRITWAVE_REFUSED;
    status = select_class(core, class_index);
    if (status == TRITWAVE_OK || status == TRITWAVE_TABLE_FULL) /* the core then sets that flag */
        TRITWAVE_WRITE(&core->learning.example, window_count);
    return status;
}

tritwave_status_t tritwave_wait_for_example(volatile tritwave_t *core)
{
    const uint32_t active = TRITWAVE__LEARNING__EXAMPLE__ACTIVE_bm;
    const uint32_t merged = TRITWAVE__LEARNING__EXAMPLE__MERGED_bm;
    const uint32_t defined = TRITWAVE__LEARNING__EXAMPLE__WINDOWS_bm | active | merged;
    tritwave_status_t status = poll_register(&core->learning.example, defined, active);

    if (status)
        return status;
    return TRITWAVE_READ(&core->learning.example) & merged ? TRITWAVE_OK : TRITWAVE_NO_ACTIVITY;
}

tritwave_status_t tritwave_end_example(volatile tritwave_t *core)
{
    if (!is_core(core))
        return TRITWAVE_NO_CORE;
    if (!read_channel_count(core))
        return TRITWAVE_REFUSED;
    TRITWAVE_WRITE(&core->learning.example, 0);
    return tritwave_wait_for_example(core);
}

tritwave_status_t tritwave_delete_class(volatile tritwave_t *core, uint32_t class_index)
{
    tritwave_status_t status = select_class(core, class_index);
    if (!status)
        TRITWAVE_WRITE(&core->learning.count, 0);
    return status;
}

tritwave_status_t tritwave_read_prototype(volatile tritwave_t *core, uint32_t class_index,
                                          tritwave_prototype_t *prototype)
{
    tritwave_status_t status = select_class(core, class_index);

    if (status)
        return status;
    prototype->channels = read_channel_count(core);
    if (prototype->channels > TRITWAVE_MAX_CHANNELS)
        return TRITWAVE_WRONG_CORE;
    prototype->count = TRITWAVE_READ(&core->learning.count);
    for (uint32_t i = 0; i < prototype->channels; i++)
        prototype->values[i] = (int32_t)TRITWAVE_READ(&core->learning.prototype);
    return TRITWAVE_OK;
}

tritwave_status_t tritwave_load_prototype(volatile tritwave_t *core, uint32_t class_index,
                                          const tritwave_prototype_t *prototype)
{
    const int32_t limit = (int32_t)1 << (TRITWAVE__LEARNING__CAPACITY__VALUE_BITS_reset - 1);
    tritwave_status_t status = select_class(core, class_index);

    if (status)
        return status;
    if (prototype->channels != read_channel_count(core) ||
        prototype->count > TRITWAVE__LEARNING__COUNT__WINDOWS_bm)
        return TRITWAVE_REFUSED;
    for (uint32_t i = 0; i < prototype->channels; i++)
        if (prototype->values[i] < -limit || prototype->values[i] >= limit)
            return TRITWAVE_REFUSED;
    TRITWAVE_WRITE(&core->learning.count, 0); /* no window is scored against half a prototype */
    for (uint32_t i = 0; i < prototype->channels; i++)
        TRITWAVE_WRITE(&core->learning.prototype, (uint32_t)prototype->values[i]);
    TRITWAVE_WRITE(&core->learning.count, prototype->count);
    return TRITWAVE_OK;
}

#endif
