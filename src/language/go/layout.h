/* Where one Go program keeps what weft reads. The walker and the recorder share this. */
#pragma once

#include <linux/types.h>

/* The addresses are the file's own. The rest are offsets in a goroutine, or in its thread. */
struct go_layout {
	__u64 park_start, park_end;	/* of the function that puts a goroutine to sleep */
	__u64 switch_start, switch_end; /* of the one that stands for the thread's own stack */
	__u64 stop_world,
		start_world;	      /* where a pause of all goroutines is seen to begin and end */
	__u64 reasons;		      /* the texts of the reasons for a wait */
	__u64 sleep_start, sleep_end; /* of the function that a waiting goroutine is left in */
	__u64 goroutines;	      /* the slice of them all; or 0 */
	__u16 thread, stack_pointer, pc, link, frame_pointer, id, reason;
	__u16 return_address; /* above the stack pointer, where a change of status is seen */
	__u16 timer, due;     /* of the end of a sleep, which is in a timer unless the first is 0 */
	__u16 thread_own, thread_current; /* the goroutine for its own stack, and the one it runs */
};
