/* The tritwave driver. It needs no C library, and keeps no state. */

#ifndef TRITWAVE_H
#define TRITWAVE_H

#include "tritwave_registers.h"

/* Every access to the core goes through these two macros. For a core that is not memory-mapped,
 * define them in a header, and name that header in TRITWAVE_BUS_HEADER. */
#ifdef TRITWAVE_BUS_HEADER
#include TRITWAVE_BUS_HEADER
#endif
#ifndef TRITWAVE_READ
#define TRITWAVE_READ(pointer) (*(pointer))
#define TRITWAVE_WRITE(pointer, word) (*(pointer) = (word))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* A mode is some of these, joined by `|`. */
#define TRITWAVE_TIMER TRITWAVE__SETTINGS__MODE__TIMER_bm
#define TRITWAVE_SENSOR TRITWAVE__SETTINGS__MODE__SENSOR_bm
#define TRITWAVE_INFER TRITWAVE__SETTINGS__MODE__INFER_bm
#define TRITWAVE_EXPORT TRITWAVE__SETTINGS__MODE__EXPORT_bm
/* Overrides the network's length of the vote; 0 disables the vote. */
#define TRITWAVE_VOTES(windows)                                                                    \
    ((windows) ? (uint32_t)(windows) << TRITWAVE__SETTINGS__MODE__VOTES_bp                         \
               : (uint32_t)TRITWAVE__SETTINGS__MODE__NO_VOTE_bm)

/* The reads of a status, each of at least two cycles, after which a wait gives TRITWAVE_TIMEOUT. */
#ifndef TRITWAVE_MAX_POLLS
#define TRITWAVE_MAX_POLLS 0x1000000u
#endif

/* A bit of `pending` and of `mask`: TRITWAVE_FLAG(RESULT), TRITWAVE_FLAG(OVERRUN) and so on. */
#define TRITWAVE_FLAG(name) TRITWAVE__PENDING__##name##_bm

/* The generated header has only the registers of this core's front end and head. */
#ifdef TRITWAVE__RESULT__WINNER_bm
#define TRITWAVE_MAX_CLASSES (sizeof(((tritwave_t *)0)->score) / sizeof(uint32_t))
#endif
#ifdef TRITWAVE__DETECTION__LIST__COUNT_bm
#define TRITWAVE_MAX_BOXES (sizeof(((tritwave_t *)0)->box) / sizeof(((tritwave_t *)0)->box[0]))
#endif

typedef enum {
    TRITWAVE_OK,
    TRITWAVE_NO_CORE,    /* there is no tritwave core at this address */
    TRITWAVE_WRONG_CORE, /* the image was compiled for another configuration */
    TRITWAVE_BAD_IMAGE,  /* it is empty, damaged or incomplete */
    TRITWAVE_REFUSED,    /* the mode or the settings do not suit the core or its network */
    TRITWAVE_TIMEOUT,    /* the core stayed busy for TRITWAVE_MAX_POLLS reads */
    TRITWAVE_TABLE_FULL, /* the class index is beyond the table of prototypes */
    TRITWAVE_NO_ACTIVITY /* the example had no active window, and changed nothing */
} tritwave_status_t;

typedef struct {
    const uint32_t *image;
    uint32_t image_words;
    tritwave__settings_t settings;
    uint32_t classes;
    const char *const *class_names; /* those, then `learned_N` for each free entry of the table */
#ifdef TRITWAVE__PIXELS__WORD_bm
    uint32_t frame_bytes; /* of a frame: rows x columns x channels */
#endif
#ifdef TRITWAVE__AUDIO__INPUT__PORT_bm
    uint32_t half_period; /* the frequency of clk, divided by 2.048 MHz */
#endif
#ifdef TRITWAVE_MAX_BOXES
    uint32_t cell_size; /* pixels of the capture grid, or of a frame, along a cell's side */
#endif
} tritwave_network_t;

#ifdef TRITWAVE_MAX_CLASSES
typedef struct {
    uint32_t sequence; /* results since the start, modulo 65,536 */
    uint32_t winner;
    uint32_t rejected; /* 1 if `winner` is no gesture, by the rejection settings */
    int32_t scores[TRITWAVE_MAX_CLASSES]; /* INT32_MIN for an empty entry, 0 beyond the last */
} tritwave_result_t;
#endif

/* In tritwave_network.c. */
extern const tritwave_network_t tritwave_network;

/* Stops the core, and gives it a network with its rejection settings. An image for another core
 * changes nothing. */
tritwave_status_t tritwave_load(volatile tritwave_t *core, const tritwave_network_t *network);

/* Starts afresh, with empty frames and no flag pending. With TRITWAVE_EXPORT, each window is
 * written from `export_address` up, as the core's `export` port sees the memory. */
tritwave_status_t tritwave_start(volatile tritwave_t *core, const tritwave_network_t *network,
                                 uint32_t mode, uint32_t export_address);

#ifdef TRITWAVE__AUDIO__INPUT__PORT_bm
/* An `input` is one of these four ports, with any of the options after them, joined by `|`. */
#define TRITWAVE_STREAM 0u
#define TRITWAVE_I2S 1u
#define TRITWAVE_PDM 2u      /* at 2.048 MHz, which needs an even `half_period` */
#define TRITWAVE_SLOW_PDM 3u /* at 1.024 MHz */
#define TRITWAVE_RIGHT TRITWAVE__AUDIO__INPUT__RIGHT_bm     /* the microphone's channel */
#define TRITWAVE_SPEAKER TRITWAVE__AUDIO__INPUT__SPEAKER_bm /* a denoiser's output is on I2S */
#define TRITWAVE_DEFAULT_GAIN TRITWAVE__AUDIO__INPUT__GAIN_reset

/* Does as tritwave_start, on `input`. `gain` amplifies a microphone by 0 to 8 steps of 6 dB. */
tritwave_status_t tritwave_start_audio(volatile tritwave_t *core, const tritwave_network_t *network,
                                       uint32_t mode, uint32_t input, uint32_t gain);

/* The microphone's samples that the core has lost since its reset. Each sets the flag OVERRUN. */
uint32_t tritwave_count_lost_samples(volatile tritwave_t *core);
#endif

#ifdef TRITWAVE__REJECTION__THRESHOLDS__MIN_ACTIVITY_bm
/* These three override the loaded network's rejection settings until the next tritwave_load, also
 * while the core runs. Only a core that classifies takes a `min_margin` above 0. */
tritwave_status_t tritwave_set_thresholds(volatile tritwave_t *core, uint16_t min_activity,
                                          uint16_t min_margin);
tritwave_status_t tritwave_set_skip_idle(volatile tritwave_t *core, int enable);
#endif
#ifdef TRITWAVE_MAX_CLASSES
/* Whether a change of the gesture to `class_index` sets the flag GESTURE. */
tritwave_status_t tritwave_set_wake(volatile tritwave_t *core, uint32_t class_index, int enable);
#endif

/* Stops taking events, and waits for the window under way. */
tritwave_status_t tritwave_stop(volatile tritwave_t *core);

#ifdef TRITWAVE__MEMORY_TEST__START_bm
/* Stops the core, and sets `passed` to whether every RAM passes. Load the network again afterwards. */
tritwave_status_t tritwave_run_memory_test(volatile tritwave_t *core, int *passed);
#endif

#ifdef TRITWAVE__TILE__PIXELS_bm
/* Without TRITWAVE_TIMER: closes the open frame. */
tritwave_status_t tritwave_tick(volatile tritwave_t *core);

/* Without TRITWAVE_SENSOR: writes the open frame's 4 x 4 pixels from column 4x and row 4y. */
tritwave_status_t tritwave_write_tile(volatile tritwave_t *core, uint32_t x, uint32_t y,
                                      uint32_t pixels);
#endif

#ifdef TRITWAVE__PIXELS__WORD_bm
/* Waits until the engine has read the previous frame, and writes `network->frame_bytes` pixels by
 * row, column and channel. The last one starts the inference. */
tritwave_status_t tritwave_write_image(volatile tritwave_t *core, const tritwave_network_t *network,
                                       const uint8_t *pixels);
#endif

#ifdef TRITWAVE__MAP_EXPORT__ENABLE_bm
/* Stops the core. If `enable`, each later output map is written from `address` up, as one int32_t
 * for each value, by row, column and channel. The flag MAP_EXPORTED follows. */
tritwave_status_t tritwave_set_map_export(volatile tritwave_t *core, int enable, uint32_t address);
#endif

/* Clears the pending flags, which lowers `irq`, and returns them. */
uint32_t tritwave_acknowledge(volatile tritwave_t *core);

#ifdef TRITWAVE_MAX_CLASSES
/* The last result. Its scores belong to it, even if another arrives meanwhile. */
void tritwave_read_result(volatile tritwave_t *core, tritwave_result_t *result);

/* The class that the vote holds, or -1 while there is no gesture. */
int tritwave_gesture(volatile tritwave_t *core);
#endif

#ifdef TRITWAVE_MAX_BOXES

/* Lengths are in 1/16 of a cell. Multiply by `network->cell_size` and divide by 16 for pixels. */
typedef struct {
    int16_t class_index;
    int16_t logit; /* times 64: the score is 1 / (1 + exp(-logit / 64.0)) */
    int16_t centre_x, centre_y, width, height;
} tritwave_box_t;

typedef struct {
    uint32_t sequence; /* windows since the start, modulo 65,536 */
    uint32_t count;
    uint32_t overflow; /* 1 if there were more boxes, of which these are the highest */
    tritwave_box_t boxes[TRITWAVE_MAX_BOXES]; /* the first `count`, highest logit first */
} tritwave_box_list_t;

/* Overrides the loaded network's lowest logit (-2048 to 2047) and the capacity of its list (1 to
 * TRITWAVE_MAX_BOXES), from the next window until the next tritwave_load. */
tritwave_status_t tritwave_set_detection(volatile tritwave_t *core, int32_t threshold,
                                         uint32_t max_boxes);

/* The last window's list. All boxes belong to it, even if another arrives meanwhile. */
tritwave_status_t tritwave_read_boxes(volatile tritwave_t *core, tritwave_box_list_t *list);

#endif

#ifdef TRITWAVE__LEARNING__CAPACITY__ENTRIES_reset

/* The core has a prototype head. Learned classes take the indices after the built-in ones. While an
 * example is in progress, the calls that take a class index return TRITWAVE_REFUSED. */
#define TRITWAVE_LEARNED_CLASSES TRITWAVE__LEARNING__CAPACITY__ENTRIES_reset
#define TRITWAVE_MAX_CHANNELS TRITWAVE__LEARNING__CAPACITY__MAX_CHANNELS_reset

/* It is valid only with the network that it was learned with. */
typedef struct {
    uint32_t count; /* of the windows merged into it; 0 for an empty entry */
    uint32_t channels;
    int32_t values[TRITWAVE_MAX_CHANNELS];
} tritwave_prototype_t;

/* Makes the next 1 to 255 windows an example that adds or extends a class, and returns at once.
 * Its end sets the flag LEARNED or NO_ACTIVITY. */
tritwave_status_t tritwave_learn(volatile tritwave_t *core, uint32_t class_index,
                                 uint32_t window_count);

/* Waits until the last example has ended. It may return TRITWAVE_NO_ACTIVITY. */
tritwave_status_t tritwave_wait_for_example(volatile tritwave_t *core);

/* Ends the example early, and then does the same. The windows that it has merged remain. */
tritwave_status_t tritwave_end_example(volatile tritwave_t *core);

tritwave_status_t tritwave_delete_class(volatile tritwave_t *core, uint32_t class_index);

/* These two save and restore a class, also while the core runs. tritwave_load replaces all
 * classes by those of the network. */
tritwave_status_t tritwave_read_prototype(volatile tritwave_t *core, uint32_t class_index,
                                          tritwave_prototype_t *prototype);
tritwave_status_t tritwave_load_prototype(volatile tritwave_t *core, uint32_t class_index,
                                          const tritwave_prototype_t *prototype);

#endif

#ifdef __cplusplus
}
#endif

#endif
