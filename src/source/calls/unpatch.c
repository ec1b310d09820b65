#include "source/calls/unpatch.h"

#include "source/calls/stage.h"
#include "source/calls/stub.h"

enum {
	OPCODE_TRAP = 0xcc,
	LOG_LIMIT = 1 << 24,
	SAMPLED_RECORDS = 16
};

struct log {
	struct undo_record *records;
	size_t count;
};

static struct log read_log(const struct remote *remote, const struct rt_region *region)
{
	struct log log = { .count = MIN(region->undo_count, LOG_LIMIT) };

	log.records = memory_zeroed(log.count, sizeof(*log.records));
	if (log.count && remote_read(remote, region->undo_address, log.records,
				     log.count * sizeof(*log.records)) < 0)
		log.count = 0;
	for (size_t i = 0; i < log.count; i++)
		log.records[i].size = MIN(log.records[i].size, JUMP_BYTES);
	return log;
}

/* Strikes a record out, for a patch that is gone. */
static void strike(struct stage *stage, const struct rt_region *region, size_t index)
{
	stage_write(stage,
		    region->undo_address + index * sizeof(struct undo_record) +
			    offsetof(struct undo_record, size),
		    &(uint8_t){ 0 }, 1);
}

/* Another tool's breakpoints stay. Returns false if the code is no longer the patch. */
static bool restore(struct stage *stage, uint64_t address, const struct undo_record *record)
{
	uint8_t bytes[JUMP_BYTES];

	if (!record->size || !stage_read(stage, address, bytes, record->size))
		return false;
	for (size_t i = 0; i < record->size; i++) {
		if (bytes[i] != record->patched[i] && bytes[i] != OPCODE_TRAP &&
		    bytes[i] != record->plain[i])
			return false;
		bytes[i] = bytes[i] == record->patched[i] ? record->plain[i] : bytes[i];
	}
	stage_write(stage, address, bytes, record->size);
	return true;
}

/* A thread that has taken a short jump stands on an island. Returns false if it must stay there. */
static bool clear_island(const struct patch_target *target, uint64_t address,
			 const struct undo_record *record)
{
	int32_t offset;

	memcpy(&offset, record->patched + 1, sizeof(offset));
	return !target->points ||
	       resume_points_move(target->points, address, address + JUMP_BYTES + (uint64_t)offset);
}

static bool is_chosen(struct unpatching how, uint64_t address, const struct undo_record *record)
{
	return address < how.range.end && address + record->size > how.range.start &&
	       !(how.keeps_hooks && (record->flags & UNDO_HOOK));
}

int unpatch_region(const struct patch_target *target, struct rt_region *region,
		   struct unpatching how)
{
	const struct log log = read_log(target->remote, region);
	struct stage stage = { .remote = target->remote }, strikes = stage;
	struct map occupied = { 0 };
	size_t found = 0, left = 0;

	for (size_t i = 0; i < log.count && !how.is_trial; i++) {
		const uint64_t address = undo_address(region, &log.records[i]);

		if (!(log.records[i].flags & UNDO_ISLAND) ||
		    !is_chosen(how, address, &log.records[i]) ||
		    clear_island(target, address, &log.records[i]))
			continue;
		map_put(&occupied, address, region);
		map_put(&occupied, address - JUMP_BYTES, region); /* its host */
	}
	/* Backwards, since a window may cover an edit. */
	for (size_t i = log.count; i-- > 0;) {
		const uint64_t address = undo_address(region, &log.records[i]);

		if (!is_chosen(how, address, &log.records[i]) || map_get(&occupied, address)) {
			left += log.records[i].size != 0;
			continue;
		}
		found += restore(&stage, address, &log.records[i]);
		strike(&strikes, region, i);
	}

	int result = how.is_trial ? 0 : stage_commit(&stage);

	if (result == 0 && left && !how.is_trial)
		result = stage_commit(&strikes);
	else if (result == 0 && !how.is_trial)
		region->undo_count = region->probe_count = 0;
	stage_free(&stage);
	stage_free(&strikes);
	map_free(&occupied, NULL);
	free(log.records);
	return result < 0 ? result : (int)found;
}

static void thin_probes(struct stage *stage, const struct needs *needs, const struct stubs *stubs,
			const struct rt_region *region)
{
	const struct plan *plan = needs->module->plan;
	const uint64_t address =
		region->undo_address + region->undo_count * sizeof(struct undo_record);

	for (size_t i = 0; i < MIN(region->probe_count, plan->sites.count); i++) {
		struct probe_record record;
		struct action action;
		uint8_t call[STUB_CALL_BYTES];

		if (!stage_read(stage, address + i * sizeof(record), (uint8_t *)&record,
				sizeof(record)) ||
		    record.site >= plan->sites.count || !record.word)
			continue;

		const struct site *site = &plan->sites.items[record.site];
		const bool acts = needs_action(needs, site, &action);
		const uint32_t word = acts ? action.word | 1U << RT_LAP_SHIFT : 0;
		const uint64_t store = region->address + record.offset;

		if (word == record.word)
			continue;
		record.word = word;
		stub_encode_call(stubs, store + stub_call_offset(site), acts ? &action : NULL,
				 call);
		stage_write(stage, store + stub_call_offset(site), call, sizeof(call));
		if (acts)
			stage_write(stage, store + STUB_WORD_OFFSET, (const uint8_t *)&word,
				    RT_LAP_SHIFT / 8);
		stage_write(stage, address + i * sizeof(record), (const uint8_t *)&record,
			    sizeof(record));
	}
}

/* Islands and their hosts stay, since a thread may stand on one. */
static bool is_idle(const struct needs *needs, const struct window *window)
{
	struct action action;

	for (size_t i = 0; i < window->site_count; i++)
		if (needs_action(needs, &needs->module->plan->sites.items[window->first_site + i],
				 &action))
			return false;
	return !window->is_host;
}

int unpatch_dropped(const struct library *library, const struct known_module *module, uint64_t bias,
		    const struct patch_target *target, const struct rt_region *region)
{
	const struct log log = read_log(target->remote, region);
	struct needs needs = { library, module };
	struct stage stage = { .remote = target->remote };

	needs_work_out(&needs);
	thin_probes(
		&stage, &needs,
		&(struct stubs){ .address = region->address, .runtime_base = target->runtime_base },
		region);
	for (size_t i = 0; i < log.count; i++) {
		const uint64_t address = undo_address(region, &log.records[i]);
		const struct window *window =
			log.records[i].size > 1 && !(log.records[i].flags & UNDO_ISLAND)
				? plan_window_at(module->plan, address - bias)
				: NULL;

		if (window && is_idle(&needs, window) && restore(&stage, address, &log.records[i]))
			strike(&stage, region, i);
	}

	const int result = stage_commit(&stage);

	needs_free(&needs);
	stage_free(&stage);
	free(log.records);
	return result;
}

bool unpatch_is_needed(const struct remote *remote, const struct rt_region *region)
{
	const struct log log = read_log(remote, region);
	bool is_needed = false;

	for (size_t i = 0; i < log.count && !is_needed; i += 1 + log.count / SAMPLED_RECORDS) {
		const struct undo_record *record = &log.records[log.count - 1 - i];
		uint8_t bytes[JUMP_BYTES];

		is_needed = record->size >= sizeof(int32_t) &&
			    remote_read(remote, undo_address(region, record), bytes,
					record->size) == 0 &&
			    memcmp(bytes, record->patched, record->size) == 0;
	}
	free(log.records);
	return is_needed;
}
