#include "view/analysers/outliers.h"

#include <inttypes.h>

#include "base/duration.h"
#include "base/text.h"
#include "event/packed.h"

enum {
	WINDOW_EVENTS = 1 << 17,
	WAITING_LIMIT = 4096
};

/* A task that had the CPU while the pair's own waited for it. */
struct stand_in {
	int64_t tid, cpu;
	struct value name;
	uint64_t ns;
};

struct walk {
	struct analysis *analysis;
	const struct outlier *outlier;
	int64_t cpus[2], tasks[2]; /* of each end; the first CPU follows its task */
	uint64_t since_ns, shown_ns, hidden;
	ARRAY(struct stand_in) stand_ins;
	bool has_shown;
};

struct kept_hit kept_hit_of(const struct hit *hit, uint64_t key)
{
	return (struct kept_hit){ event_copy(hit->event), hit->selected, hit->time_ns, hit->serial,
				  key };
}

static struct kept_hit *window_at(const struct outliers *outliers, uint64_t index)
{
	return &outliers->window[index % WINDOW_EVENTS];
}

static uint32_t process_of(const struct walk *walk, int64_t tid)
{
	const struct task *task =
		map_get(&feed_world(walk->analysis->feed)->catalog->tasks_by_tid, (uint64_t)tid);

	return task ? task->pid : (uint32_t)tid;
}

static bool is_related(const struct walk *walk, const struct kept_hit *hit,
		       const struct event_subjects *subjects)
{
	const struct detail_options *options = &walk->analysis->options->detail;
	unsigned relations = hit->key == walk->outlier->ends[0].key ? SAME_KEY : 0;

	for (unsigned end = 0; end < 2; end++) {
		for (size_t i = 0; i < COUNT_OF(subjects->cpus) &&
				   (!options->only_end || options->only_end == end + 1);
		     i++) {
			relations |= subjects->cpus[i] >= 0 && subjects->cpus[i] == walk->cpus[end]
					     ? SAME_CPU
					     : 0;
			relations |= subjects->tasks[i] == walk->tasks[end] ? SAME_TID : 0;
			relations |= subjects->tasks[i] >= 0 &&
						     process_of(walk, subjects->tasks[i]) ==
							     process_of(walk, walk->tasks[end])
					     ? SAME_PID
					     : 0;
		}
	}
	return !options->relations || (relations & options->relations);
}

static void add_stand_in(struct walk *walk, struct stand_in added)
{
	ARRAY_EACH(known, walk->stand_ins) {
		if (known->tid == added.tid && known->cpu == added.cpu) {
			known->ns += added.ns;
			return;
		}
	}
	ARRAY_PUSH(walk->stand_ins, added);
}

/* A switch tells who ran before it. For the time up to a migration, that is the next switch there.
 */
static void follow(struct walk *walk, struct outliers *outliers, uint64_t index,
		   const struct event_subjects *own)
{
	const struct kept_hit *hit = window_at(outliers, index);
	const bool moves = own->movement != MOVES_SWITCHED && own->movement != MOVES_NOTHING &&
			   own->tasks[1] == walk->tasks[0] && own->cpus[1] != walk->cpus[0];

	if (!moves && (own->movement != MOVES_SWITCHED || own->cpus[0] != walk->cpus[0]))
		return;
	for (; index < outliers->window_count; index++) {
		const struct event_subjects next =
			event_subjects_of(&outliers->matchers, window_at(outliers, index)->event);

		if (next.movement == MOVES_SWITCHED && next.cpus[0] == walk->cpus[0]) {
			if (next.tasks[2] != walk->tasks[0])
				add_stand_in(
					walk,
					(struct stand_in){
						next.tasks[2], walk->cpus[0], next.ended_name,
						hit->time_ns - MIN(hit->time_ns, walk->since_ns) });
			break;
		}
	}
	walk->since_ns = hit->time_ns;
	walk->cpus[0] = moves ? own->cpus[1] : walk->cpus[0];
}

static void put_hit(struct walk *walk, const struct kept_hit *hit, bool is_end)
{
	struct analysis *analysis = walk->analysis;
	struct buffer *out = &analysis->output->text;
	const bool is_hidden = !is_end && walk->has_shown &&
			       hit->time_ns - MIN(hit->time_ns, walk->shown_ns) <
				       analysis->options->detail.hidden_gap_ns;

	walk->shown_ns = hit->time_ns;
	walk->hidden += is_hidden;
	if (is_hidden)
		return;
	if (analysis->options->is_json)
		buffer_put_text(out, walk->has_shown ? "," : "");
	else
		buffer_printf(out, "%c %+12.3f us", is_end ? '>' : ' ',
			      (double)(int64_t)(hit->time_ns - walk->outlier->ends[0].time_ns) /
				      (double)NS_PER_US);
	analysis_put_event(analysis, hit->selected, hit->event);
	walk->has_shown = true;
}

/* Returns whether the window still has all of it. */
static bool put_window(struct walk *walk, struct outliers *outliers)
{
	const struct detail_options *options = &walk->analysis->options->detail;
	const struct kept_hit *ends = walk->outlier->ends;
	const uint64_t oldest = outliers->window_count - MIN(outliers->window_count, WINDOW_EVENTS);
	uint64_t index = outliers->window_count;

	while (index > oldest &&
	       window_at(outliers, index - 1)->time_ns + options->before_ns >= ends[0].time_ns)
		index--;

	const bool is_whole = index > oldest || !oldest;

	if (index == outliers->window_count || window_at(outliers, index)->serial > ends[0].serial)
		put_hit(walk, &ends[0], true);
	for (; index < outliers->window_count &&
	       window_at(outliers, index)->time_ns <= ends[1].time_ns + options->after_ns;
	     index++) {
		const struct kept_hit *hit = window_at(outliers, index);
		const struct event_subjects subjects =
			event_subjects_of(&outliers->matchers, hit->event);
		const bool is_end = hit->serial == ends[0].serial || hit->serial == ends[1].serial;

		if (is_end || is_related(walk, hit, &subjects))
			put_hit(walk, is_end ? &ends[hit->serial == ends[1].serial] : hit, is_end);
		if ((options->relations & SAME_CPU) && hit->serial > ends[0].serial &&
		    hit->serial <= ends[1].serial)
			follow(walk, outliers, index, &subjects);
	}
	return is_whole;
}

static int by_time(const void *a, const void *b)
{
	return COMPARE(((const struct stand_in *)b)->ns, ((const struct stand_in *)a)->ns);
}

static void put_stand_ins(struct walk *walk)
{
	struct buffer *out = &walk->analysis->output->text;

	ARRAY_SORT(walk->stand_ins, by_time);
	ARRAY_EACH(task, walk->stand_ins) {
		if (walk->analysis->options->is_json) {
			buffer_printf(out,
				      "%s{\"tid\":%" PRId64 ",\"cpu\":%" PRId64 ",\"ns\":%" PRIu64
				      ",\"comm\":",
				      task == walk->stand_ins.items ? "" : ",", task->tid,
				      task->cpu, task->ns);
			text_json(out, task->name.text, task->name.number);
			buffer_put_byte(out, '}');
			continue;
		}
		buffer_put_text(out, "  in its place: ");
		text_escape(out, task->name.text, task->name.number);
		buffer_printf(out, "/%" PRId64 " ran for %.3f us on CPU %" PRId64 "\n", task->tid,
			      (double)task->ns / (double)NS_PER_US, task->cpu);
	}
}

/* An end is about the task that its key names, or that it wakes or switches to. Otherwise it is
 * about its own. */
static void place_end(struct walk *walk, struct outliers *outliers, size_t end)
{
	const struct kept_hit *hit = &walk->outlier->ends[end];
	const struct event_subjects subjects = event_subjects_of(&outliers->matchers, hit->event);
	const bool names_ended =
		hit->selected->of[ATTRIBUTE_KEY] && subjects.tasks[2] == (int64_t)hit->key;

	walk->tasks[end] = subjects.tasks[names_ended ? 2 : subjects.movement != MOVES_NOTHING];
	walk->cpus[end] =
		subjects.cpus[subjects.movement != MOVES_NOTHING && subjects.cpus[1] >= 0];
}

static void put_outlier(struct outliers *outliers, struct analysis *analysis,
			const struct outlier *outlier)
{
	const struct kept_hit *ends = outlier->ends;
	const uint64_t delay_ns = ends[1].time_ns - MIN(ends[1].time_ns, ends[0].time_ns);
	const bool is_json = analysis->options->is_json;
	struct walk walk = { analysis, outlier, .since_ns = ends[0].time_ns };
	struct buffer *out = &analysis->output->text;
	bool is_whole = true;

	place_end(&walk, outliers, 0);
	place_end(&walk, outliers, 1);
	if (is_json)
		buffer_printf(out,
			      "{\"type\":\"outlier\",\"delay_ns\":%" PRIu64 ",\"start_ns\":%" PRIu64
			      ",\"events\":[",
			      delay_ns, ends[0].time_ns);
	else
		buffer_printf(out, "%.3f us:\n", (double)delay_ns / (double)NS_PER_US);
	if (analysis->options->detail.is_on)
		is_whole = put_window(&walk, outliers);
	for (size_t end = 0; end < 2 && !analysis->options->detail.is_on; end++)
		put_hit(&walk, &ends[end], true);
	buffer_put_text(out, is_json ? "],\"in_its_place\":[" : "");
	put_stand_ins(&walk);
	if (is_json)
		buffer_printf(out, "],\"hidden\":%" PRIu64 ",\"is_whole\":%s}", walk.hidden,
			      is_whole ? "true" : "false");
	if (!is_json && walk.hidden)
		buffer_printf(out, "  %" PRIu64 " events after short gaps are hidden\n",
			      walk.hidden);
	if (!is_json && !is_whole)
		buffer_printf(out, "  the earliest are missing: only the last %d events are kept\n",
			      WINDOW_EVENTS);
	buffer_put_byte(out, '\n');
	free(walk.stand_ins.items);
}

static void flush(struct outliers *outliers, struct analysis *analysis, uint64_t now_ns)
{
	const uint64_t after_ns = analysis->options->detail.after_ns;
	struct outlier *waiting = outliers->waiting.items;
	size_t done = 0;

	for (; done < outliers->waiting.count &&
	       (!after_ns || waiting[done].ends[1].time_ns + after_ns < now_ns ||
		outliers->waiting.count - done > WAITING_LIMIT);
	     done++) {
		put_outlier(outliers, analysis, &waiting[done]);
		free(waiting[done].ends[0].event);
		free(waiting[done].ends[1].event);
	}
	ARRAY_REMOVE(outliers->waiting, 0, done);
}

void outliers_note(struct outliers *outliers, struct analysis *analysis, const struct hit *hit,
		   uint64_t key)
{
	flush(outliers, analysis, hit->time_ns);
	if (!outliers->window)
		outliers->window = memory_zeroed(WINDOW_EVENTS, sizeof(*outliers->window));
	if (outliers->window_count &&
	    window_at(outliers, outliers->window_count - 1)->serial == hit->serial)
		return;
	free(window_at(outliers, outliers->window_count)->event);
	*window_at(outliers, outliers->window_count++) = kept_hit_of(hit, key);
}

uint64_t outliers_judge(struct outliers *outliers, struct analysis *analysis,
			struct kept_hit *opener, const struct hit *closer)
{
	const struct analysis_options *options = analysis->options;
	const uint64_t delay_ns = closer->time_ns - MIN(closer->time_ns, opener->time_ns);

	analysis_plot(analysis, (int64_t)delay_ns);
	if (!options->hides_outliers &&
	    ((options->has_than && (int64_t)delay_ns > options->than) ||
	     (options->has_lower && (int64_t)delay_ns < options->lower))) {
		ARRAY_PUSH(outliers->waiting,
			   (struct outlier){ { *opener, kept_hit_of(closer, opener->key) } });
		opener->event = NULL;
		outliers->has_news = true;
		flush(outliers, analysis, closer->time_ns);
	}
	return delay_ns;
}

bool outliers_report(struct outliers *outliers, struct analysis *analysis, bool is_last)
{
	const bool shows_rows = outliers->has_news || !analysis->options->hides_quiet;

	flush(outliers, analysis, is_last ? UINT64_MAX : analysis->now_ns);
	outliers->has_news = false;
	return shows_rows;
}

void outliers_free(struct outliers *outliers)
{
	for (size_t i = 0; outliers->window && i < WINDOW_EVENTS; i++)
		free(outliers->window[i].event);
	free(outliers->window);
	free(outliers->waiting.items);
	map_free(&outliers->matchers, free);
}
