/* Offsets in the frame of finisher_code.S. finisher.c checks them against its structs. */
#pragma once

#define FRAME_FLAGS 0
#define FRAME_PC 8
#define FRAME_SAVED_ARGS 16
#define FRAME_SAVED_NUMBER 64
#define FRAME_POLL_TIMEOUT 72
#define FRAME_NUMBER 80
#define FRAME_ARGS 88
#define FRAME_DONE 136
#define FRAME_GOAL 144
#define FRAME_NEXT_PART 152
#define FRAME_PARTS_LEFT 160
#define FRAME_EXPIRED 164
#define FRAME_POLL 168
#define FRAME_ENDING_EVENTS 176
#define FRAME_REPEATS 178
#define FRAME_GATE 232
#define FRAME_RESUME 240
#define FRAME_BYTES 248
/* From the frame up to the program's stack pointer. It spares a red zone, and is a multiple of 16.
 */
#define FRAME_DEPTH_BYTES 384
