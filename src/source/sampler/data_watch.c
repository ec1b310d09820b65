#include "source/sampler/data_watch.h"

#include <bpf/bpf.h>
#include <linux/hw_breakpoint.h>

#include "arch/machine.h"

#define MOVE(to, from)                                                                             \
	{                                                                                          \
		BPF_ALU64 | BPF_MOV | BPF_X, (to), (from), 0, 0                                    \
	}
#define SET(to, number)                                                                            \
	{                                                                                          \
		BPF_ALU | BPF_MOV | BPF_K, (to), 0, 0, (int32_t)(number)                           \
	}
#define SET_WIDE(to, kind, number)                                                                 \
	{ BPF_LD | BPF_DW | BPF_IMM, (to), (kind), 0, (int32_t)(number) },                         \
	{                                                                                          \
		0, 0, 0, 0, (int32_t)((uint64_t)(number) >> 32)                                    \
	}
#define POINT(to, offset)                                                                          \
	MOVE(to, BPF_REG_10),                                                                      \
	{                                                                                          \
		BPF_ALU64 | BPF_ADD | BPF_K, (to), 0, 0, (offset)                                  \
	}
#define CALL(helper)                                                                               \
	{                                                                                          \
		BPF_JMP | BPF_CALL, 0, 0, 0, (helper)                                              \
	}

/* Of the struct watched_data on the program's stack. */
enum {
	ADDRESS_AT = -(int)sizeof(struct watched_data),
	VALUE_AT = ADDRESS_AT + (int)offsetof(struct watched_data, value)
};

bool data_watch_applies(const struct perf_event_attr *attributes)
{
	return MACHINE_WATCHES_AFTER && attributes->type == PERF_TYPE_BREAKPOINT &&
	       attributes->bp_type == HW_BREAKPOINT_W;
}

/* It returns 0, so the breakpoint writes no sample of its own. */
static int load_program(const struct perf_event_attr *breakpoint, int map_fd)
{
	const struct bpf_insn program[] = {
		MOVE(BPF_REG_6, BPF_REG_1),
		SET_WIDE(BPF_REG_3, 0, breakpoint->bp_addr),
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_3, ADDRESS_AT, 0 },
		{ BPF_ST | BPF_MEM | BPF_DW, BPF_REG_10, 0, VALUE_AT, 0 },
		POINT(BPF_REG_1, VALUE_AT),
		SET(BPF_REG_2, breakpoint->bp_len),
		CALL(breakpoint->bp_addr >> 63 ? BPF_FUNC_probe_read_kernel
					       : BPF_FUNC_probe_read_user),
		{ BPF_JMP | BPF_JNE | BPF_K, BPF_REG_0, 0, 8, 0 }, /* to the last two */
		MOVE(BPF_REG_1, BPF_REG_6),
		SET_WIDE(BPF_REG_2, BPF_PSEUDO_MAP_FD, map_fd),
		SET(BPF_REG_3, BPF_F_CURRENT_CPU),
		POINT(BPF_REG_4, ADDRESS_AT),
		SET(BPF_REG_5, sizeof(struct watched_data)),
		CALL(BPF_FUNC_perf_event_output),
		SET(BPF_REG_0, 0),
		{ BPF_JMP | BPF_EXIT, 0, 0, 0, 0 }
	};

	return bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "on_write", "Dual MIT/GPL", program,
			     COUNT_OF(program), NULL);
}

int data_watch_open(struct data_watch *watch, const struct perf_event_attr *breakpoint,
		    const struct counters *outputs, struct error *error)
{
	int result = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "writes", sizeof(int),
				    sizeof(int), CPU_LIMIT, NULL);

	watch->map_fd = MAX(result, 0);
	ARRAY_EACH(output, outputs->opened)
		if (result >= 0)
			result = bpf_map_update_elem(watch->map_fd, &output->cpu, &output->fd,
						     BPF_ANY);
	if (result >= 0)
		result = load_program(breakpoint, watch->map_fd);
	watch->program_fd = MAX(result, 0);
	return result < 0 ? error_system(error, -result, "cannot read what is written at %#llx",
					 (unsigned long long)breakpoint->bp_addr)
			  : 0;
}

void data_watch_close(struct data_watch *watch)
{
	if (watch->program_fd)
		close(watch->program_fd);
	if (watch->map_fd)
		close(watch->map_fd);
}
