#include "query/summary/gather.h"

#include "base/work.h"
#include "query/summary/codec.h"
#include "query/summary/parts.h"
#include "query/summary/stored.h"

enum {
	JOB_WEIGHT = 1 << 20,
	/* A task of this weight is a job by itself, and gets an outline. */
	OWN_JOB_WEIGHT = 1 << 17,
	BYTES_PER_BLOCK = 192,
	/* A job hands these over. A worker keeps the others to the end, since they are large. */
	JOB_TOPICS = TOPIC_SUMS | TOPIC_PATHS | TOPIC_TREE
};

struct job {
	struct gathered result;
	const struct index_entry *section; /* a stored summary of it; or NULL */
	bool wants_outline, is_loaded;
};

struct worker {
	struct store_reader *reader; /* or NULL, until its first job */
	struct summary summary;
	struct summing summing;
};

struct gathering {
	struct reading *reading;
	const struct gather_options *options;
	struct summing_rules rules;
	unsigned topics; /* which the listener may lessen while jobs run */
	ARRAY(struct job) jobs;
	struct worker workers[WORKER_LIMIT];
	struct summing joining;
	bool is_sound;
};

static bool is_whole(struct track_part part)
{
	return !part.from_ns && part.to_ns == UINT64_MAX;
}

static struct track_part chosen_time(const struct step_rules *rules)
{
	return (struct track_part){ rules->from_ns, rules->to_ns ? rules->to_ns : UINT64_MAX };
}

static bool lies_within(struct track_part part, struct track_part time)
{
	return part.from_ns >= time.from_ns && part.to_ns <= time.to_ns;
}

static void plan_parts(struct gathering *all, const struct task_chunks *chunks,
		       struct track_part gap)
{
	const struct track_part time = chosen_time(&all->reading->rules);

	for (struct track_part part = { .to_ns = gap.from_ns };
	     part.to_ns < gap.to_ns && part.to_ns <= time.to_ns && gap.to_ns >= time.from_ns;) {
		part.from_ns = part.to_ns;
		part.to_ns = part_end_ns(all->reading->reader, chunks, part.from_ns, gap.to_ns);
		if (part.to_ns >= time.from_ns)
			ARRAY_PUSH(all->jobs,
				   (struct job){ { chunks, 1, part }, .wants_outline = true });
	}
}

/* A stored summary does not tell programs apart. */
static bool is_of_one_program(const struct gathering *all, const struct task_chunks *chunks,
			      struct track_part part)
{
	const struct programs *programs = all->rules.programs;

	return !programs ||
	       programs_find(programs, chunks->task, MAX(part.from_ns, chunks->first_ns)) ==
		       programs_find(programs, chunks->task, part.to_ns);
}

/* The edges of any section are cuts, so the parts before the chosen time need not be found. */
static void plan_long_task(struct gathering *all, const struct task_chunks *chunks,
			   bool uses_stored)
{
	const struct track_part time = chosen_time(&all->reading->rules);
	struct chunk_range sections =
		store_reader_summaries(all->reading->reader, chunks->task->tid, SUMMARY_SECTION);
	uint64_t from_ns = 0;

	for (; uses_stored && sections.first < sections.end; sections.first++) {
		const struct track_part part = { sections.first->first_ns,
						 sections.first->last_ns };

		if (part.from_ns < from_ns || part.to_ns <= part.from_ns)
			continue;
		plan_parts(all, chunks, (struct track_part){ from_ns, part.from_ns });
		if (lies_within(part, time) && is_of_one_program(all, chunks, part))
			ARRAY_PUSH(all->jobs, (struct job){ { chunks, 1, part }, sections.first });
		else
			plan_parts(all, chunks, part);
		from_ns = part.to_ns;
	}
	plan_parts(all, chunks, (struct track_part){ from_ns, UINT64_MAX });
}

static void plan(struct gathering *all, bool uses_stored)
{
	uint64_t shared_weight = JOB_WEIGHT;

	ARRAY_EACH(chunks, reading_tasks(all->reading)) {
		const uint64_t weight = task_weight(all->reading->reader, chunks, OWN_JOB_WEIGHT);

		if (weight >= OWN_JOB_WEIGHT && reading_is_unfiltered(all->reading)) {
			plan_long_task(all, chunks, uses_stored);
			shared_weight = JOB_WEIGHT;
			continue;
		}
		if (shared_weight >= JOB_WEIGHT || !all->jobs.count) {
			ARRAY_PUSH(all->jobs, (struct job){ { chunks, 0, TRACK_WHOLE } });
			shared_weight = 0;
		}
		all->jobs.items[all->jobs.count - 1].result.task_count++;
		shared_weight += weight < OWN_JOB_WEIGHT ? weight : JOB_WEIGHT;
	}
}

static void read_track(const struct gathering *all, struct worker *worker,
		       const struct task_chunks *chunks, struct track_part part,
		       struct outline *outline)
{
	struct step_rules rules = all->reading->rules;
	struct loss_totals counted_apart = { 0 };

	if (lies_within(part, chosen_time(&rules)))
		rules.from_ns = rules.to_ns = 0;

	struct track *track = track_open_part(worker->reader, chunks, &rules, &counted_apart, part);

	summing_begin(&worker->summing, chunks, !is_whole(part), part.to_ns != UINT64_MAX);
	for (struct batch batch; track_next(track, &batch);) {
		summing_take(&worker->summing, &batch);
		if (outline)
			outline_take(outline, &batch, worker->summary.catalog);
	}
	summing_end(&worker->summing);
	track_close(track);
	loss_totals_free(&counted_apart);
}

static bool load_section(const struct gathering *all, struct store_reader *reader, struct job *job)
{
	SCOPED struct buffer bytes = { 0 };
	const struct cursor body = stored_load(
		all->reading, reader, (struct chunk_range){ job->section, job->section + 1 },
		job->result.topics, &bytes);

	buffer_put(&job->result.sums, body.at, cursor_left(&body));
	return !body.failed;
}

static void run_job(void *context, size_t index, size_t worker_index)
{
	struct gathering *all = context;
	struct worker *worker = &all->workers[worker_index];
	struct job *job = &all->jobs.items[index];
	struct gathered *result = &job->result;
	struct outline *outline =
		job->wants_outline && all->options->listener.take ? &result->outline : NULL;

	if (!worker->reader) {
		worker->reader = store_reader_split(all->reading->reader);
		summary_init(&worker->summary, all->reading->labels.catalog);
		worker->summing = (struct summing){ &worker->summary, all->rules };
	}
	worker->summing.rules.topics = __atomic_load_n(&all->topics, __ATOMIC_RELAXED);
	result->topics = worker->summing.rules.topics & JOB_TOPICS;
	job->is_loaded = job->section && load_section(all, worker->reader, job);
	if (job->is_loaded)
		return;
	if (outline)
		outline_init(outline, MAX(result->part.from_ns, result->chunks->first_ns),
			     MIN(result->part.to_ns, result->chunks->last_ns), OUTLINE_COLUMNS);
	for (size_t i = 0; i < result->task_count; i++)
		read_track(all, worker, &result->chunks[i], result->part, outline);
	if (outline)
		outline_limit(outline, part_bytes(worker->reader, result->chunks, result->part) /
					       BYTES_PER_BLOCK);
	summary_encode(&result->sums, &worker->summary, result->topics, NULL);
	summary_clear_sums(&worker->summary);
}

static void add(struct gathering *all, const struct buffer *bytes)
{
	all->is_sound &= summary_decode(cursor_over(bytes->data, bytes->size), all->joining.summary,
					TOPICS_ALL, all->reading->reader);
}

static void take_job(void *context, size_t index)
{
	struct gathering *all = context;
	const struct gather_listener *listener = &all->options->listener;
	struct gathered *result = &all->jobs.items[index].result;
	struct summary *summary = all->joining.summary;

	if (all->rules.programs && all->jobs.items[index].is_loaded)
		summary->decoding_root = summary_child(
			summary, 0,
			(uint32_t)(summary_id_count(summary->catalog) +
				   programs_find(all->rules.programs, result->chunks->task,
						 result->part.to_ns)));
	add(all, &result->sums);
	summary->decoding_root = 0;
	all->is_sound &= summing_join(&all->joining, result->chunks);
	if (listener->take)
		__atomic_store_n(&all->topics, listener->take(listener->context, result),
				 __ATOMIC_RELAXED);
	else
		store_reader_show_progress(all->reading->reader, index + 1, all->jobs.count + 1);
	buffer_free(&result->sums);
	outline_free(&result->outline);
}

static void dismiss(struct gathering *all, struct worker *worker)
{
	SCOPED struct buffer bytes = { 0 };

	summary_encode(&bytes, &worker->summary, all->rules.topics & ~(unsigned)JOB_TOPICS, NULL);
	summing_free(&worker->summing);
	summary_free(&worker->summary);
	store_reader_rejoin(all->reading->reader, worker->reader);
	add(all, &bytes);
}

/* Returns false if a stored summary made no sense. */
static bool gather(struct summary *summary, struct reading *reading,
		   const struct gather_options *options, bool uses_stored)
{
	struct gathering all = { reading, options, summing_rules_of(reading, options->topics),
				 options->topics, .is_sound = true };

	all.rules.sample_ns = options->sample_ns;
	all.rules.programs = options->programs;
	summary->program_count = options->programs ? options->programs->list.count : 0;
	all.joining = (struct summing){ summary, all.rules };
	plan(&all, uses_stored && !(options->topics & ~(unsigned)JOB_TOPICS));
	work_run(&(struct work){ all.jobs.count, &all, run_job, take_job });
	for (size_t i = 0; i < WORKER_LIMIT; i++)
		if (all.workers[i].reader)
			dismiss(&all, &all.workers[i]);
	summing_free(&all.joining);
	free(all.jobs.items);
	return all.is_sound;
}

void summary_gather(struct summary *summary, struct reading *reading,
		    const struct gather_options *options)
{
	const bool uses_stored = !options->sample_ns && !options->listener.take;

	summary_init(summary, reading->labels.catalog);
	reading_count_losses(reading);
	if ((uses_stored && !options->programs &&
	     stored_load_whole(reading, summary, options->topics)) ||
	    gather(summary, reading, options, uses_stored) || !uses_stored)
		return;
	summary_free(summary);
	summary_init(summary, reading->labels.catalog);
	gather(summary, reading, options, false);
}
