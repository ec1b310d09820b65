/*
 * What the recorder and the runtime agree on.
 *
 * The runtime is one reservation in the traced process. Its parts lie at fixed offsets, so its code
 * needs no relocation:
 *
 *   code     read, execute    this folder, built as a flat image, and then its unwind table
 *   state    private          struct rt_state
 *   threads  wiped by fork    a hash table from thread pointer to struct rt_thread
 *   control  shared           struct rt_control, the start of the arena
 *
 * The arena is a memfd: the control block, then the rings. Forked children share their parent's
 * arena, and each exec gets a new one. The process can write anything to it, so the recorder treats
 * all of it as untrusted.
 */
#pragma once

#ifdef __aarch64__
#include "aarch64/abi.h"
#else
#include "x86_64/abi.h"
#endif

/* No kernel has a smaller page. What is mapped on its own is aligned to RT_LARGEST_PAGE_BYTES. */
#define RT_PAGE_BYTES 0x1000

#define RT_THREAD_COUNT 0x2000
#define RT_THREAD_BYTES 64
#define RT_RING_COUNT 4096
#define RT_RING_SHIFT 22
#define RT_RING_BYTES (1 << RT_RING_SHIFT)

#define RT_ANSWER_COUNT 0x10000

#define RT_FRAMES_OFFSET 0xf000
#define RT_STATE_OFFSET 0x10000
#define RT_THREADS_OFFSET (RT_STATE_OFFSET + 0xc0000)
#define RT_CONTROL_OFFSET                                                                          \
	(RT_THREADS_OFFSET + RT_THREAD_COUNT * RT_THREAD_BYTES + RT_LARGEST_PAGE_BYTES)
#define RT_CONTROL_BYTES                                                                           \
	(2 * RT_LARGEST_PAGE_BYTES + RT_RING_COUNT * 1024 + 0x200000 + RT_ANSWER_COUNT * 8)
#define RT_TOTAL_BYTES (RT_CONTROL_OFFSET + RT_CONTROL_BYTES)

/* A thread's home in the table is ((pointer * FACTOR) >> SHIFT) & MASK, in bytes. */
#define RT_THREAD_HASH_FACTOR 0x4f1bbcdd
#define RT_THREAD_HASH_SHIFT 30
#define RT_THREAD_HASH_MASK ((RT_THREAD_COUNT - 1) * RT_THREAD_BYTES)

/* Offsets in struct rt_thread, for the assembly. */
#define RT_THREAD_KEY 0
#define RT_THREAD_HEAD 8
#define RT_THREAD_LIMIT 16
#define RT_THREAD_CELLS 24
#define RT_THREAD_FLOOR 32
#define RT_THREAD_SKIPS 58
/* The same in struct rt_state. */
#define RT_STATE_RESTORER 64
#define RT_STATE_FOLLOWS_HEAP 104
#define RT_STATE_LANGUAGE 112
#define RT_STATE_GO 360
/* And in struct rt_control. */
#define RT_CONTROL_ANSWERS (RT_LARGEST_PAGE_BYTES + RT_RING_COUNT * 1024 + 0x200000)

/*
 * An answer tells the runtime what to do with one of a language's functions. It has the top bits of
 * the function's key, and below them 0 if it is not traced. Two of them make a set.
 */
#define RT_ANSWER_MASK 0xffffff
#define RT_ANSWER_CALLEE 0x7ffff
#define RT_ANSWER_READS 0x80000 /* it has a trigger that takes readings */
#define RT_ANSWER_SET_SHIFT 8

/* Offsets in a goroutine and in struct rt_go, for the assembly. */
#define RT_GO_STACK_TOP 8
#define RT_GO_THREAD_FIELD 4
#define RT_GO_WRITERS 20
#define RT_GO_WRITER_COUNT 2048

/* Slots that lie closer than this are taken to be on one stack. */
#define RT_NEAR_BYTES 8192

/*
 * While the runtime's C code runs, one word above it on the stack holds its own address xor this
 * mark. The runtime's unwind table finds the saved registers by it. See struct rt_frame.
 */
#define RT_FRAME_MARK 0x77656674

/*
 * A cell is 16 bytes: 48 bits of time, 48 bits of stack slot (the address of the return address),
 * then a 32-bit tag that is written last. The tag holds a function in 22 bits, a kind in 2, and the
 * low 8 bits of the lap of the ring, which tell a fresh cell from an old one.
 */
#define RT_CELL_BYTES 16
#define RT_FUNCTION_MASK 0x3fffff
#define RT_KIND_MASK 0xc00000
#define RT_KIND_ENTER                                                                              \
	0x000000	       /* with function 0: the frame at this slot jumps to untraced code   \
				*/
#define RT_KIND_LOOSE 0x400000 /* an entry whose return address no stub watches */
#define RT_KIND_EXIT 0x800000
#define RT_KIND_NOTE 0xc00000 /* an enum rt_note stands for the function, a value for the slot */
#define RT_LAP_SHIFT 24
/* An exit's tag holds an enum rt_exit_probe, and these. */
#define RT_EXIT_PROBES 0x3ff
#define RT_EXIT_IF_OPEN 0x400 /* it is left out where no frame can be open at its slot */
#define RT_EXIT_UNSURE 0x800  /* the call that it ends may not have been traced */
/* No return: an exception or a jump has left the frames up to here. */
#define RT_EXIT_LANDING 0x1000
/*
 * Under a budget, an exit with no probe has a number in the probes' bits and in those above the
 * flags. One in RT_SKIPS_PER_CELL of such exits that are left out gets a cell, to be counted.
 */
#define RT_EXIT_NUMBERED 0x2000
#define RT_EXIT_SKIPPED 0x4000
#define RT_EXIT_HIGH_SHIFT 15
#define RT_SKIPS_PER_CELL 251 /* a prime, so that no loop falls into step with it */
/* For the assembly: RT_EXIT_WORD, and the tag of a run's first RT_NOTE_DATA. */
#define RT_EXIT_ONE_WORD 1
#define RT_FIRST_DATA_TAG 0xd00000

/* A spare register holds it during the syscalls that weft makes in a process, to hide them. */
#define RT_SYSCALL_MARK 0x7765667477656674

#define RT_ARENA_NAME "weft"

#ifndef __ASSEMBLER__

#include <stdint.h>

#include "spans.h"

#define RT_OWNER_GONE 0x40000000U /* FUTEX_OWNER_DIED */
/* Past this, threads that may wait do. Else thousands could starve the recorder, and each fill a
 * ring. */
#define RT_GRANT_BYTES (64U << 20)
#define RT_FIRST_POSITION ((uint64_t)RT_RING_BYTES) /* lap 0 would match untouched cells */

enum rt_note {
	RT_NOTE_LOST,	   /* the value counts calls that were dropped just before */
	RT_NOTE_FORK,	   /* the value is the token that the child will present */
	RT_NOTE_SIGNAL,	   /* the next entry is a signal handler */
	RT_NOTE_CPU,	   /* the thread has moved to this one */
	RT_NOTE_EVENT,	   /* the value is the number of an SDT probe */
	RT_NOTE_TRIGGER,   /* the value is a signal of --signal */
	RT_NOTE_GOROUTINE, /* the value is the id of the one that Go's next cells are of */
	RT_NOTE_GOROUTINE_END,
	RT_NOTE_VARIABLE, /* the value is the number of one that has changed to a data cell's word
			   */
	/* The next four are of a language's frames. The value is its own depth of calls. */
	RT_NOTE_RETURN,
	RT_NOTE_CATCH,
	RT_NOTE_JIT,
	/* Plus the callee. With none, the data cells hold a slot, a key and a description. */
	RT_NOTE_CALL = 0x80000,
	/*
	 * Plus the cell's place in a run. Its time and slot are RT_DATA_BYTES of the values of the
	 * next entry or exit. Each value starts a cell. A signal handler's cells may come between
	 * them.
	 */
	RT_NOTE_DATA = 0x100000,
};

#define RT_CALL_HAS_SLOT (UINT64_C(1) << 32) /* in a data cell; otherwise it is the last one's */
/* Beside the depth. They tell apart the frames of stacks that take turns, as greenlets do. */
#define RT_FRAME_BITS (UINT64_C(0x3fffffff) << 33)
/* A goroutine's stack moves, so its slots are offsets from the top. No address is odd, as they are.
 */
#define RT_SLOT_IS_OFFSET 1
#define RT_SLOT_IS_DEPTH (UINT64_C(1) << 63)
#define RT_NO_ANSWER UINT32_MAX

static inline uint64_t rt_answer_set(uint64_t key)
{
	return key >> RT_ANSWER_SET_SHIFT & (RT_ANSWER_COUNT - 2);
}

static inline uint32_t rt_answer_for(const uint64_t *answers, uint64_t key)
{
	for (uint64_t i = rt_answer_set(key), end = i + 2; i < end; i++) {
		const uint64_t word = __atomic_load_n(&answers[i], __ATOMIC_RELAXED);

		if ((word ^ key) <= RT_ANSWER_MASK)
			return word & RT_ANSWER_MASK;
	}
	return RT_NO_ANSWER;
}

#define RT_DATA_BYTES 12
#define RT_STRING_BYTES 99
#define RT_UNREADABLE 0xff

/* How a value is taken. A string is a byte for its length and the text; or RT_UNREADABLE and its
 * address. */
enum rt_take {
	RT_TAKE_WORD,
	RT_TAKE_LONG_DOUBLE, /* MACHINE_LONG_DOUBLE_BYTES */
	RT_TAKE_STRING,
	/* The rest are in the order of enum string_form. The place points to two words: */
	RT_TAKE_STD_STRING, /* the text's address and its length */
	RT_TAKE_AT_LENGTH_TEXT,
	/* They are in the place and the next, which for a result are its two registers. */
	RT_TAKE_TEXT_LENGTH,
	RT_TAKE_LENGTH_TEXT,
	RT_TAKE_COUNT, /* of those that a result can have too */
	/* These two are for the arguments of allocators. See heap.c. */
	RT_TAKE_RESULT_PLACE, /* a word, which points to where the call will store its result */
	RT_TAKE_STACK,	      /* the return address; then 32-bit frame ids, padded with zeroes */
	RT_TAKE_BASE,	 /* a pointer for the next argument to start from, which gets no cell */
	RT_TAKE_TO_KEEP, /* where the result will lie, which its exit needs; it gets no cell */
};

enum rt_from {
	RT_FROM_REGISTER,
	RT_FROM_VECTOR,
	RT_FROM_STACK,
	/* With these two, `at` counts bytes from the base. A cell first says how many could be
	 * read. */
	RT_FROM_MEMORY,
	RT_FROM_ADDRESS, /* the address itself */
};

struct __attribute__((packed)) rt_argument {
	uint8_t take, from;
	uint16_t at;
};

/* What is taken at a return, in this order. */
enum rt_exit_probe {
	RT_EXIT_WORD = 1 << RT_TAKE_WORD,
	RT_EXIT_LONG_DOUBLE = 1 << RT_TAKE_LONG_DOUBLE,
	/* A bit follows for each way to take a string. */
	RT_EXIT_VECTOR = 1 << RT_TAKE_COUNT,
	RT_EXIT_READING = RT_EXIT_VECTOR << 1,
	/* The word in the slot, and then the one at an RT_TAKE_RESULT_PLACE if there is any. */
	RT_EXIT_BLOCK = RT_EXIT_READING << 1,
	/* No allocator returns a string, so together they mean one at an RT_TAKE_TO_KEEP. */
	RT_EXIT_KEPT_STRING = RT_EXIT_BLOCK | 1 << RT_TAKE_STD_STRING,
};

#define RT_FRAME_ID_MASK 0x3fffff
#define RT_FRAME_ID_CUT 1 /* it stands for the frames beyond the depth limit */
#define RT_KEPT_PLACE_SHIFT 9
#define RT_STACK_DEPTH_LIMIT 1000
/* On the address of a frame that a signal stopped, which is not a return address. */
#define RT_ADDRESS_IS_EXACT (UINT64_C(1) << 63)
#define RT_RULE_SET_SHIFT 13
#define RT_RULE_WAYS 4

/* A bit for each two bytes of a module's code: whether a stub sees a return to there. */
struct rt_watched {
	uint64_t code_start;
	uint64_t bits;	     /* their address */
	uint64_t code_bytes; /* last, since threads read it while the recorder writes */
};

/* What an entry needs to know beyond its tag. It lies among the stubs. */
struct __attribute__((packed)) rt_probe {
	struct rt_watched watched;
	uint8_t may_be_loose;
	uint8_t argument_count;
	uint16_t exit; /* enum rt_exit_probe */
	struct rt_argument arguments[];
};

/* Places in the program where the runtime must act, whatever is traced. */
enum rt_hook {
	RT_HOOK_SYSCALL, /* before a syscall that may fork, exec, enter a sandbox or change code */
	RT_HOOK_GO_SYSCALL, /* the same, on a goroutine's stack */
	RT_HOOK_LOADER,	    /* the dynamic loader changed its list of libraries */
	RT_HOOK_FIND_FDE,   /* libgcc's unwinder looks up an address */
	RT_HOOK_MODULES,    /* dl_iterate_phdr, with which other unwinders do that */
	RT_HOOK_EVENT,	    /* plus the number of an SDT probe */
};

/* Places in a language's evaluator. */
enum rt_language_hook {
	RT_LANGUAGE_START, /* of a frame, or where a generator goes on */
	RT_LANGUAGE_END,   /* a return or a yield */
	RT_LANGUAGE_CATCH,
	RT_LANGUAGE_JIT,   /* where compiled code takes over */
	RT_LANGUAGE_THROW, /* the evaluator's entry, with its third argument set: a generator goes
			      on with an exception */
};

/* How to read a language's frames. entry.S reads up to the getter. The small numbers are offsets.
 */
struct rt_language {
	/* Of the thread's state: an address, or its distance from the thread pointer, negated. It
	 * is 0 until found. */
	int64_t place;
	uint32_t frame_first;
	int32_t frame_second; /* or -1, if the first leads to the frame */
	uint32_t code, globals, file, first_line, name, name_hash;
	uint64_t getter; /* the function that returns the thread's state */
	uint8_t searches, may_read, has_told_jit, is_in_program;
	uint64_t layout[24];
};

/* Offsets in a goroutine, or in its thread. The gate reads the first. */
struct rt_go_layout {
	uint32_t id, thread, stack_pointer;
	uint32_t thread_own,
		thread_current; /* the goroutine for its own stack, and the one it runs */
};

struct rt_go {
	struct rt_go_layout layout;
	/* By a goroutine's id: the low half of the struct rt_thread that last wrote for it. */
	uint32_t writers[RT_GO_WRITER_COUNT];
};

/* What a stub can call. See the architecture's entry.S. */
enum rt_gate {
	RT_GATE_ENTER,
	RT_GATE_ENTER_JUDGED, /* it tells whether the call is loose */
	RT_GATE_ENTER_PROBED,
	RT_GATE_EXIT,
	RT_GATE_EXIT_IF_OPEN,
	RT_GATE_EXIT_NUMBERED, /* it reads RT_EXIT_IF_OPEN from the word, which may change */
	RT_GATE_EXIT_PROBED,
	RT_GATE_HOOK,
	RT_GATE_LANGUAGE,
	RT_GATE_LANGUAGE_QUICK, /* it returns at once for a function that is not traced */
	RT_GATE_LANGUAGE_THROW,
	RT_GATE_GO, /* for any cell of Go's code */
	RT_GATE_COUNT
};

/* The start of the code. Each is an offset from there. */
struct rt_image {
	uint32_t gates[RT_GATE_COUNT];
	uint32_t start, on_trigger, leave_trigger, write_span;
	uint32_t marked; /* from here on, code runs below RT_FRAME_MARK; before, it has no frame */
};

/* An .eh_frame_hdr with its search table. Offsets are from its own start. */
struct rt_frame_index {
	uint8_t version, encodings[3];
	int32_t frames;
	uint32_t count;
	struct {
		int32_t code, fde;
	} entries[];
};

/* One of a list, in the form that debuggers know for a JIT's code. */
struct rt_debugger_entry {
	uint64_t next, previous;
	uint64_t object, object_bytes;
};

/* Code that the recorder wrote near a module, with a log of the bytes that it replaced. */
struct rt_region {
	uint64_t module_base, module_end, module_key;
	uint64_t address, size;
	uint64_t frames_address;  /* a struct rt_frame_index; the stubs end there */
	uint64_t islands_address; /* another, for the islands in the module */
	uint64_t undo_address;	  /* the log of probes follows */
	uint32_t undo_count, probe_count;
	uint32_t exposed_count; /* the last of the log */
	uint32_t is_applied;
	struct rt_watched watched;
	struct rt_debugger_entry debugger_entry;
};

#define RT_REGION_COUNT 1024

struct rt_settings {
	uint64_t vdso_clock; /* clock_gettime, or 0 to read the TSC */
	uint32_t drop;	     /* drop calls when a ring is full, instead of waiting */
	uint32_t foreign;    /* pids here are not the recorder's pids */
	uint32_t generation; /* counts the recordings that this runtime has served */
	uint32_t recorder_pid;
	uint32_t
		is_sandboxed; /* the runtime has fallen silent, since its syscalls would be fatal */
	uint8_t watches_cpu;
	uint8_t watched_variables;
	uint16_t copies_memory; /* for values, so a sandbox must allow that too */
	uint32_t follows_heap;	/* the runtime sets it, when it first takes a stack */
};

#define RT_VARIABLE_COUNT 8

/* One of -W. */
struct rt_variable {
	uint64_t address; /* or 0 */
	uint32_t size, has_value;
	uint64_t value; /* the last that any thread saw */
};

struct rt_state {
	uint64_t null_thread[8]; /* the thread pointer until the program sets one */
	uint64_t restorer;	 /* the return address of signal handlers, or 0 */
	struct rt_settings settings;
	struct rt_language language;
	struct rt_go go;
	uint64_t loader_state; /* the address of _r_debug.r_state, or 0 */
	uint64_t scratch[4];   /* for the recorder's syscalls */
	struct rt_debugger_list {
		uint32_t version, action;
		uint64_t changed, first;
		struct rt_debugger_entry own; /* the regions' follow it */
	} debugger_list;
	uint32_t region_count;
	uint32_t padding;
	struct rt_region regions[RT_REGION_COUNT];
	struct {
		uint64_t address, generation;
	} rings[RT_RING_COUNT];
	uint32_t fork_tokens[RT_THREAD_COUNT];
	struct rt_variable variables[RT_VARIABLE_COUNT];
	uint64_t unloads; /* it grows as the loader starts to remove libraries, and as it ends */
	struct rt_cached_rule {
		uint64_t check, rule;
	} rules[1 << RT_RULE_SET_SHIFT][RT_RULE_WAYS];
	/*
	 * Where open calls will store their results, by a hash of the slot. Any thread may write
	 * over an entry, which then fails its check.
	 */
	struct rt_kept_place {
		uint64_t address, check;
	} kept_places[1 << RT_KEPT_PLACE_SHIFT];
};

enum rt_request {
	RT_REQUEST_MODULES = 1,	 /* plan the modules that are new */
	RT_REQUEST_CODE_CHANGES, /* the data holds the range that the program will drop or rewrite
				  */
	RT_REQUEST_READING,	 /* the data holds a slot, and then 1 at its return */
	RT_REQUEST_IDENTIFY,	 /* work out who this thread is, while it is alive */
	RT_REQUEST_EXEC,	 /* take hold of this thread; answers 1 if the recorder did */
	RT_REQUEST_EXEC_FAILED,
	RT_REQUEST_SANDBOXED,
	RT_REQUEST_CLOCKLESS,
	RT_REQUEST_EXEC_PRIVILEGED, /* the data holds the path of a program that is not followed */
	/*
	 * The data holds an address, and then the struct rt_mappings from there on. Answers 0 if
	 * the program could not lock them all.
	 */
	RT_REQUEST_OWN_MAPPINGS,
};

/* The next of the program's mappings, with none of weft's. */
struct rt_mappings {
	uint64_t count;
	struct {
		uint64_t start, end;
	} ranges[48];
};

/* While it serves a request, the recorder may have the asking thread do work for it. */
enum rt_mail {
	RT_MAIL_IDLE,
	RT_MAIL_REQUEST, /* words: enum rt_request */
	RT_MAIL_SYSCALL, /* words: number, six arguments */
	RT_MAIL_READ,	 /* words: address, size */
	RT_MAIL_WRITE,	 /* words: address, size */
	RT_MAIL_RESULT,	 /* words: result */
	RT_MAIL_ANSWER,	 /* words: answer */
	/* Asks the ring's reader for a union rt_unwind_rule. words: address, rt_state.unloads */
	RT_MAIL_FRAME,
};

enum rt_ring_state {
	RT_RING_FREE,
	RT_RING_CLAIMED,
	RT_RING_LIVE,
};

/* Up to the tail, this is part of libweft's protocol, as are the cells. */
struct rt_ring {
	uint32_t state;
	uint32_t serial; /* new for each owner */
	uint32_t pid, tid, parent_pid;
	uint32_t fork_token;
	uint32_t foreign;
	uint32_t waiting; /* a futex: the owner sleeps until there is room */
	char name[16];
	uint64_t lost_calls; /* dropped, and not yet told in a note */
	uint64_t lost_spans;
	uint64_t tail; /* the recorder has read up to here */
	uint32_t mail; /* a futex: enum rt_mail */
	uint32_t padding;
	uint64_t words[7];
	uint64_t bound;	    /* under a memory limit, no call is entered past this position; or 0 */
	uint64_t memory_id; /* the same for the tasks that share memory, as after vfork */
	uint64_t result_place, result_slot; /* of the owner's latest RT_TAKE_RESULT_PLACE */
	uint8_t data[856];
};

struct rt_control {
	uint32_t owner;	   /* a robust futex: the kernel sets RT_OWNER_GONE if the recorder dies */
	uint32_t doorbell; /* a futex that the recorder sleeps on */
	uint32_t rings_used;
	uint32_t serials;
	uint64_t ringless_calls; /* made by threads that could get no ring */
	uint32_t ring_count;	 /* how many the arena has room for */
	uint32_t granted_bytes;	 /* to hot paths, since the recorder last went round the rings */
	uint32_t first_bytes;	 /* how far on a new ring's bound is; or 0 */
	uint32_t padding_word;
	uint64_t waited; /* how long threads have waited for room, on the cells' clock */
	uint8_t padding[RT_LARGEST_PAGE_BYTES - 48];
	struct rt_ring rings[RT_RING_COUNT];
	uint64_t board[SPAN_BOARD_BYTES / 8];
	uint64_t answers[RT_ANSWER_COUNT];
	/* Rings are mapped by extending a copy of this page. */
	uint8_t last_page[RT_LARGEST_PAGE_BYTES];
};

_Static_assert(sizeof(struct rt_control) == RT_CONTROL_BYTES, "the control block's size");
_Static_assert(sizeof(struct rt_ring) == SPAN_RING_HEADER_BYTES &&
		       __builtin_offsetof(struct rt_ring, tail) == 64,
	       "libweft's protocol");
_Static_assert(__builtin_offsetof(struct rt_state, restorer) == RT_STATE_RESTORER &&
		       __builtin_offsetof(struct rt_state, settings.follows_heap) ==
			       RT_STATE_FOLLOWS_HEAP,
	       "the hot path's");
_Static_assert(__builtin_offsetof(struct rt_state, language) == RT_STATE_LANGUAGE &&
		       __builtin_offsetof(struct rt_control, answers) == RT_CONTROL_ANSWERS,
	       "the hot path's");
_Static_assert(__builtin_offsetof(struct rt_state, go) == RT_STATE_GO &&
		       __builtin_offsetof(struct rt_go, writers) == RT_GO_WRITERS,
	       "the hot path's");
_Static_assert(RT_EXIT_ONE_WORD == RT_EXIT_WORD &&
		       RT_FIRST_DATA_TAG == (RT_KIND_NOTE | RT_NOTE_DATA),
	       "the hot path's");
_Static_assert(RT_EXIT_PROBES == 2 * RT_EXIT_BLOCK - 1, "an exit's tag");
_Static_assert(sizeof(struct rt_mappings) <= sizeof(((struct rt_ring *)0)->data), "an answer");
_Static_assert(sizeof(struct rt_state) <= RT_THREADS_OFFSET - RT_STATE_OFFSET, "the state's size");

#endif
