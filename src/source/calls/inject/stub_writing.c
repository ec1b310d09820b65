#include "source/calls/inject/stub_writing.h"

#include "source/calls/inject/image.h"

enum {
	STUB_ALIGNMENT = 8
};

uint64_t stubs_gate(const struct stubs *stubs, enum rt_gate gate)
{
	return stubs->runtime_base + image_header()->gates[gate];
}

void stubs_put_gates(struct stubs *stubs)
{
	for (enum rt_gate gate = 0; gate < RT_GATE_COUNT; gate++)
		buffer_put(&stubs->code, &(uint64_t){ stubs_gate(stubs, gate) }, sizeof(uint64_t));
}

static void put_probe(struct stubs *stubs, bool may_be_loose, const struct callee_detail *detail)
{
	const struct rt_probe probe = {
		{ stubs->module.start, stubs->watched_bits,
		  stubs->module.end - stubs->module.start },
		may_be_loose,
		detail ? (uint8_t)(detail->probe.size / sizeof(struct rt_argument)) : 0,
		detail ? detail->exit : 0
	};

	buffer_put(&stubs->code, &probe, sizeof(probe));
	if (detail)
		buffer_put(&stubs->code, detail->probe.data, detail->probe.size);
}

void stubs_put_plain_probe(struct stubs *stubs)
{
	stubs->plain_probe = stubs_here(stubs);
	put_probe(stubs, true, NULL);
}

void stubs_align(struct stubs *stubs)
{
	while (stubs->code.size % STUB_ALIGNMENT)
		buffer_put_byte(&stubs->code, 0);
}

void stubs_log_call(const struct writing *writing, const struct site *site,
		    const struct action *action, size_t start)
{
	struct stubs *stubs = writing->stubs;
	const struct probe_record record = {
		(uint32_t)(site - writing->needs->module->plan->sites.items), (uint32_t)start,
		action->word & (RT_KIND_MASK | RT_FUNCTION_MASK), action->waits,
		(stubs->code.size - start) & 127
	};

	if (action->gate != RT_GATE_HOOK)
		ARRAY_PUSH(stubs->probes, record);
}

void stubs_free(struct stubs *stubs)
{
	buffer_free(&stubs->code);
	free(stubs->rows.rows.items);
	free(stubs->probes.items);
	free(stubs->detours.items);
}

struct writing writing_begin(struct stubs *stubs, const struct needs *needs,
			     const struct window *window)
{
	const struct site *first = needs->module->plan->sites.items + window->first_site;
	const struct writing writing = { stubs,
					 needs,
					 first,
					 first + window->site_count,
					 stubs->bias + window->address,
					 .probe = stubs_here(stubs) };
	struct action action;

	for (const struct site *site = first; site < writing.end_site; site++)
		if (site_is_entry(site) && needs_action(needs, site, &action) && action.detail)
			put_probe(stubs, action.may_be_loose, action.detail);
	stubs_align(stubs);
	return writing;
}

const struct site *writing_next_site(struct writing *writing, struct action *action)
{
	while (writing->site < writing->end_site &&
	       writing->stubs->bias + writing->site->address == writing->original &&
	       writing->site->kind != SITE_SYSCALL)
		if (needs_action(writing->needs, writing->site++, action))
			return writing->site - 1;
	return NULL;
}

uint64_t writing_take_probe(struct writing *writing, const struct site *site,
			    const struct action *action)
{
	const uint64_t own = writing->probe;

	if (!site_is_entry(site) || action->gate == RT_GATE_ENTER || action->gate == RT_GATE_GO)
		return 0;
	if (!action->detail)
		return writing->stubs->plain_probe;
	writing->probe += sizeof(struct rt_probe) + action->detail->probe.size;
	return own;
}

void writing_add_row(const struct writing *writing, int more_pushed)
{
	struct stubs *stubs = writing->stubs;

	frame_rows_add(&stubs->rows, stubs->code.size, writing->original - stubs->module.start,
		       (unsigned)(writing->pushed + more_pushed));
}

size_t writing_limit_bytes(const struct needs *needs, const struct window *window,
			   size_t site_bytes)
{
	struct action action;
	size_t bytes = 0;

	for (uint32_t i = 0; i < window->site_count; i++)
		if (needs_action(needs, &needs->module->plan->sites.items[window->first_site + i],
				 &action))
			bytes += site_bytes + (action.detail ? sizeof(struct rt_probe) +
								       action.detail->probe.size
							     : 0);
	return bytes;
}
