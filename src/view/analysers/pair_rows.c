#include "view/analysers/pair_rows.h"
#include "decode/recorded_machine.h"

#include <xxhash.h>

struct pair_row *pair_rows_find(struct pair_rows *rows, struct analysis *analysis,
				struct pair_key key, struct value stack)
{
	if (rows->latest && !stack.number && !rows->latest->stack_bytes &&
	    memcmp(&rows->latest->key, &key, sizeof(key)) == 0)
		return rows->latest;

	const uint64_t hash = XXH3_64bits_withSeed(
		&key, sizeof(key), stack.number ? XXH3_64bits(stack.text, stack.number) : 0);
	struct pair_row *row = map_get(&rows->by_key, hash);

	if (!row && analysis_has_room(analysis, rows->by_key.count, "rows")) {
		map_put(&rows->by_key, hash, row = memory_zeroed(1, sizeof(*row) + stack.number));
		row->key = key;
		row->stack_bytes = stack.number;
		if (stack.number)
			memcpy(row->stack, stack.text, stack.number);
	}
	return rows->latest = row;
}

void pair_delay_cells(struct cell_of_row *cells, const struct histogram *delays, uint64_t total_ns)
{
	const struct cell_of_row made[DELAY_CELLS] = {
		{ "calls", "calls", CELL_NUMBER, (int64_t)delays->count },
		{ "total(us)", "total_ns", CELL_MICROSECONDS, (int64_t)total_ns },
		{ "min(us)", "min_ns", CELL_MICROSECONDS, (int64_t)delays->least },
		{ "p50(us)", "p50_ns", CELL_MICROSECONDS,
		  (int64_t)histogram_percentile(delays, 50) },
		{ "p95(us)", "p95_ns", CELL_MICROSECONDS,
		  (int64_t)histogram_percentile(delays, 95) },
		{ "p99(us)", "p99_ns", CELL_MICROSECONDS,
		  (int64_t)histogram_percentile(delays, 99) },
		{ "max(us)", "max_ns", CELL_MICROSECONDS, (int64_t)delays->most }
	};

	memcpy(cells, made, sizeof(made));
}

static char *name_of(const struct analysis *analysis, const struct pair_key *key)
{
	const char *machine = recorded_machine(feed_world(analysis->feed)->catalog);
	const char *syscall =
		key->syscall >= 0 ? syscall_name_on(machine, (uint32_t)key->syscall) : NULL;

	if (key->first == NO_KIND)
		return syscall ? string_copy(syscall) : string_format("syscall_%d", key->syscall);
	if (key->second == NO_KIND)
		return string_copy(analysis_label(analysis, key->first));
	return string_format("%s => %s", analysis_label(analysis, key->first),
			     analysis_label(analysis, key->second));
}

static void put_row(struct analysis *analysis, const struct pair_row *row, bool is_first,
		    bool has_names)
{
	static const char *const types[] = { "delay", "pair", "kmemprof", "syscall" };
	const struct analysis_options *options = analysis->options;
	const enum pairing pairing = options->pairing;
	const char *own_name = row->key.name ? row->key.name : "";
	struct cell_of_row cells[DELAY_CELLS + 5] = { analysis_instance_cell(analysis,
									     row->key.instance) },
					       *end = cells + 1;
	SCOPED char *name = name_of(analysis, &row->key);

	if (pairing == PAIRING_PAIR) {
		*end++ = analysis_count_cell("paired", "paired", row->delays.count);
		*end++ = analysis_count_cell("unpaired", "unpaired", row->unpaired);
	} else if (pairing == PAIRING_KMEMPROF) {
		*end++ = analysis_count_cell("allocations", "allocations", row->opened);
		*end++ = analysis_count_cell("bytes allocated", "allocated_bytes",
					     row->opened_bytes);
		*end++ = analysis_count_cell("frees", "frees", row->delays.count);
		*end++ = analysis_count_cell("bytes freed", "freed_bytes", row->closed_bytes);
	} else {
		pair_delay_cells(end, &row->delays, row->total_ns);
		end += DELAY_CELLS;
		*end++ = analysis_count_cell(
			"errors", pairing == PAIRING_SYSCALLS ? "errors" : NULL, row->errors);
		*end++ = analysis_count_cell(
			"slower", options->counts_outliers && options->has_than ? "slower" : NULL,
			row->outliers);
	}
	if (has_names && !options->name_title)
		*end++ = (struct cell_of_row){ "comm", "comm", CELL_TEXT, 0, own_name };
	*end++ =
		(struct cell_of_row){ options->name_title	 ? options->name_title
				      : pairing == PAIRING_DELAY ? "start => end"
								 : "event",
				      "name", CELL_TEXT, 0, options->name_title ? own_name : name };
	analysis_begin_row(analysis, types[pairing], cells, (size_t)(end - cells), is_first);
	if (pairing == PAIRING_KMEMPROF)
		analysis_put_stack(analysis, (struct value){ row->stack_bytes, row->stack });
	analysis_end_row(analysis);
}

static int in_order(const void *left, const void *right)
{
	const struct pair_row *a = *(struct pair_row *const *)left,
			      *b = *(struct pair_row *const *)right;

	if (a->key.instance != b->key.instance)
		return COMPARE(a->key.instance, b->key.instance);
	if (a->opened_bytes != b->opened_bytes)
		return COMPARE(b->opened_bytes, a->opened_bytes);
	if (a->total_ns != b->total_ns)
		return COMPARE(b->total_ns, a->total_ns);
	return a->key.name && b->key.name && a->key.name != b->key.name
		       ? strcmp(a->key.name, b->key.name)
		       : memcmp(&a->key, &b->key, sizeof(a->key));
}

void pair_rows_print(const struct pair_rows *rows, struct analysis *analysis)
{
	SCOPED ARRAY(struct pair_row *) sorted = { 0 };
	bool has_names = false;

	MAP_EACH(struct pair_row, row, rows->by_key) {
		ARRAY_PUSH(sorted, row);
		has_names |= row->key.name != NULL;
	}
	ARRAY_SORT(sorted, in_order);
	ARRAY_EACH(item, sorted)
		put_row(analysis, *item, item == sorted.items, has_names);
}

static void free_row(void *row)
{
	histogram_free(&((struct pair_row *)row)->delays);
	free(row);
}

void pair_rows_clear(struct pair_rows *rows)
{
	map_free(&rows->by_key, free_row);
	*rows = (struct pair_rows){ 0 };
}
