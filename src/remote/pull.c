#include "remote/pull.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/duration.h"
#include "event/clock.h"
#include "pipeline/event_copier.h"
#include "remote/clock_probe.h"
#include "remote/target.h"
#include "remote/vm.h"
#include "store/event_codec.h"
#include "store/names.h"

#define CONNECT_NS (5 * NS_PER_S)
#define RETRY_NS (50 * NS_PER_MS)
#define SILENCE_NS (5 * NS_PER_S)
#define PROBE_NS (5 * NS_PER_S)
#define PROBE_INTERVAL_NS (10 * NS_PER_S)
#define PONG_NS (20 * NS_PER_MS)

enum {
	READS_PER_STEP = 4,
	EARLY_BYTES = 64 << 20
};

static const struct field guest_fields[] = { { "vcpu", FIELD_SIGNED, "" },
					     { "guest_pid", FIELD_UNSIGNED, "" },
					     { "guest_comm", FIELD_TEXT, "" } };

struct pull {
	struct pull_options options;
	struct link link;
	struct vm vm;
	uint64_t opened_ns;
	bool is_two_way, has_waited, has_ended;
	/* A device may carry the end of an older stream first, and a later one afterwards. */
	bool is_shared, is_seeking;
	/* Of the stream in hand. */
	struct catalog catalog;
	struct event_copier copier;
	struct buffer payload;
	bool is_streaming, is_aligned;
	struct buffer early; /* the chunks that came before its clock was known */
	struct clock_probe probe;
	uint64_t probed_ns, mark_ns, latest_ns;
};

static int connect_patiently(const struct endpoint *endpoint, struct error *error)
{
	const uint64_t end_ns = clock_now_ns() + CONNECT_NS;
	int fd;

	while ((fd = socket_connect(endpoint, CONNECT_NS, error)) == -ECONNREFUSED &&
	       clock_now_ns() < end_ns)
		usleep(RETRY_NS / NS_PER_US);
	return fd;
}

int pull_open(const struct pull_options *options, struct pipeline *pipeline, struct pull **out,
	      struct error *error)
{
	struct pull *pull = *out = memory_zeroed(1, sizeof(*pull));
	struct endpoint endpoint;
	struct stat file = { 0 };

	*pull = (struct pull){ *options, .link.fd = -1,
			       .copier = { &pull->catalog, pipeline, options->id_base } };
	catalog_init(&pull->catalog);

	int fd = options->vm ? vm_find(&pull->vm, options->vm, error) : 0;

	if (fd == 0)
		fd = target_is_tcp(options->target, &endpoint)
			     ? connect_patiently(&endpoint, error)
			     : target_open_stream(options->target, false, error);
	if (fd < 0)
		return fd;
	link_open(&pull->link, fd);
	fstat(fd, &file);
	pull->opened_ns = clock_now_ns();
	pull->is_two_way = !pull->link.is_file && !S_ISFIFO(file.st_mode);
	pull->is_seeking = pull->is_shared = !pull->link.is_file;
	if (pull->is_two_way)
		link_put_start(&pull->link);
	link_flush(&pull->link);

	char start[sizeof(FILE_MAGIC)] = FILE_MAGIC;

	if (pull->link.is_file && pread(fd, start, strlen(start), 0) >= 0 &&
	    strcmp(start, FILE_MAGIC) != 0)
		return error_set(error, EINVAL, "cannot pull from %s: push= did not write it",
				 options->target);
	return 0;
}

static void tell_loss(struct pull *pull, const char *cause)
{
	SCOPED char *what = string_format("events from %s", pull->options.target);
	const struct event loss = event_loss(0, MAX(pull->latest_ns, 1), 0, 0, what, cause);

	pipeline_event(pull->copier.pipeline, &loss);
}

/* The event becomes one of the thread that ran its CPU. */
static void move_to_vcpu(struct pull *pull, struct event *event, uint32_t guest_tid,
			 uint32_t fields)
{
	const struct task *task = map_get(&pull->catalog.tasks_by_tid, guest_tid);
	const struct value values[] = { { (uint64_t)(int64_t)event->cpu },
					{ guest_tid },
					value_of_text(task ? task->name : "") };
	const struct vcpu *vcpu = vm_vcpu(&pull->vm, event->cpu);

	memcpy(event->values + fields, values,
	       (event->schema->field_count - fields) * sizeof(*values));
	event->cpu = vcpu ? vcpu->host_cpu : EVENT_NO_CPU;
	if (!vcpu)
		return;
	event->tid = (uint32_t)vcpu->tid;
	pipeline_task(pull->copier.pipeline,
		      &(struct task){ event->tid, (uint32_t)pull->vm.pid, 0, vcpu->name });
}

/* A schema may move in the catalog, or be told anew, so its name is what stands for it. */
static void give_event(struct pull *pull, const struct event *event)
{
	struct event moved = *event;
	bool is_new;
	struct schema *schema = event_copier_schema(&pull->copier, (uintptr_t)event->schema->name,
						    event->schema, &is_new);

	if (is_new) {
		schema->pulled_from = pull->options.target;
		schema->origin = catalog_keep(pipeline_catalog(pull->copier.pipeline),
					      string_copy(catalog_host(&pull->catalog, 0)));
	}
	/* The last field of a syscall must stay its result. */
	for (size_t i = 0; is_new && pull->vm.pid && schema->class >= EVENT_PROGRAM &&
			   i < COUNT_OF(guest_fields) && schema->field_count < EVENT_FIELD_LIMIT;
	     i++)
		schema->fields[schema->field_count++] = guest_fields[i];
	moved.schema = schema;
	event_copier_event(&pull->copier, &moved);
	if (pull->vm.pid)
		move_to_vcpu(pull, &moved, event->tid, event->schema->field_count);
	pull->latest_ns = MAX(pull->latest_ns, moved.time_ns + moved.duration_ns);
	pipeline_event(pull->copier.pipeline, &moved);
}

/* Takes a chunk of names or of events. Returns false if it is damaged. */
static bool take_packed(struct pull *pull, const struct message *message)
{
	const size_t size = message->header.raw_bytes;
	struct cursor bytes = cursor_over(buffer_reserve(&pull->payload, size), size);
	struct event event = { .time_ns = message->header.first_ns, .tid = message->header.tid };

	if (ZSTD_decompress(pull->payload.data, size, message->payload.at,
			    cursor_left(&message->payload)) != size)
		return false;
	if (message->header.kind == CHUNK_NAMES)
		return names_read(bytes, &pull->catalog);
	while (cursor_left(&bytes)) {
		if (!event_decode(&bytes, &pull->catalog, &event))
			return false;
		give_event(pull, &event);
	}
	return true;
}

static void take_chunk(struct pull *pull, const struct message *message)
{
	const uint16_t kind = message->header.kind;

	if ((kind == CHUNK_EVENTS || kind == CHUNK_NAMES) && !take_packed(pull, message))
		tell_loss(pull, "a chunk was damaged");
	if (kind == MESSAGE_MARK) {
		const int64_t mark_ns =
			(int64_t)(message->header.first_ns + (uint64_t)pull->copier.offset_ns);

		pull->mark_ns = (uint64_t)MAX(mark_ns, 0);
		pull->latest_ns = MAX(pull->latest_ns, pull->mark_ns);
	}
	if (kind == CHUNK_END) {
		pull->is_streaming = false;
		pull->has_ended = true;
	}
}

static bool is_of_this_boot(const struct pull *pull)
{
	const char *theirs = catalog_property(&pull->catalog, "kernel.boot_id");
	SCOPED char *ours = clock_identity();

	return theirs && theirs[0] && strncmp(ours, theirs, strlen(theirs)) == 0;
}

static void choose_offset(struct pull *pull)
{
	const struct clock_bounds bounds = pull->probe.bounds;
	SCOPED struct buffer how = { 0 };

	pull->copier.offset_ns =
		(int64_t)((uint64_t)catalog_number(&pull->catalog, "clock.wall_offset_ns", 0) -
			  (uint64_t)clock_offset_ns(CLOCK_REALTIME));
	if (pull->options.has_offset) {
		pull->copier.offset_ns = pull->options.offset_ns;
		buffer_put_text(&how, "by --clock-offset");
	} else if (pull->probe.answers) {
		/* On one kernel the wall clock is one, and better than the link if the two agree.
		 */
		if (!is_of_this_boot(pull) || !clock_bounds_hold(bounds, pull->copier.offset_ns))
			pull->copier.offset_ns =
				(int64_t) - (uint64_t)clock_bounds_middle_ns(bounds);
		buffer_put_text(&how, "over the link to within ");
		duration_put(&how, clock_bounds_error_ns(bounds));
	} else {
		buffer_put_text(&how, "by the wall clocks, so no better than those agree");
	}
	notice("pulling from %s at %s, aligned %s", catalog_host(&pull->catalog, 0),
	       pull->options.target, buffer_string(&how));
}

static void align(struct pull *pull)
{
	struct link early = { .in = pull->early,
			      .has_started = true,
			      .frame_limit = LINK_FRAME_LIMIT };
	struct message message;

	choose_offset(pull);
	pull->is_aligned = true;
	pull->probe = (struct clock_probe){ 0 };
	while (link_next(&early, &message))
		take_chunk(pull, &message);
	buffer_free(&pull->early);
}

static void begin_probe(struct pull *pull)
{
	pull->probed_ns = clock_now_ns();
	if (pull->is_two_way && !pull->options.has_offset)
		clock_probe_begin(&pull->probe, &pull->link);
	if (pull->vm.pid)
		vm_refresh(&pull->vm);
}

/* A later measure moves the clock only as far as it must, to follow a drift. */
static void end_probe(struct pull *pull)
{
	const struct clock_bounds bounds = pull->probe.bounds;

	if (!pull->is_aligned)
		align(pull);
	else if (pull->probe.answers && !clock_bounds_hold(bounds, pull->copier.offset_ns))
		pull->copier.offset_ns = (int64_t) - (uint64_t)clock_bounds_middle_ns(bounds);
	pull->probe = (struct clock_probe){ 0 };
}

static void end_stream(struct pull *pull)
{
	if (pull->early.size)
		align(pull);
}

static void begin_stream(struct pull *pull)
{
	end_stream(pull);
	event_copier_free(&pull->copier);
	catalog_free(&pull->catalog);
	catalog_init(&pull->catalog);
	pull->probe = (struct clock_probe){ 0 };
	pull->is_aligned = pull->has_ended = false;
	pull->probed_ns = 0;
	pull->is_streaming = pull->has_waited = true;
}

static void take_message(struct pull *pull, const struct message *message)
{
	const uint16_t kind = message->header.kind;

	if (kind == MESSAGE_START) {
		begin_stream(pull);
	} else if (kind == MESSAGE_PONG) {
		clock_probe_take(&pull->probe, &pull->link, message);
	} else if (pull->is_aligned || (kind == CHUNK_NAMES && !pull->early.size)) {
		take_chunk(pull, message);
	} else {
		buffer_put(&pull->early, message->whole.at, cursor_left(&message->whole));
		if (!pull->probed_ns)
			begin_probe(pull);
		if (kind == CHUNK_END || !pull->probe.sent_ns || pull->early.size > EARLY_BYTES)
			align(pull);
	}
}

static void take_messages(struct pull *pull)
{
	struct link *link = &pull->link;
	struct message message;

	while (!pull->is_seeking || link_find_start(link)) {
		pull->is_seeking = false;
		while (link_next(link, &message))
			take_message(pull, &message);
		if (!link->fault || !pull->is_shared)
			return;
		end_stream(pull);
		if (pull->is_streaming)
			tell_loss(pull, link->fault);
		pull->is_streaming = false;
		pull->is_seeking = true;
	}
}

static bool is_silent(const struct pull *pull)
{
	return clock_now_ns() > pull->link.heard_ns + SILENCE_NS;
}

bool pull_step(struct pull *pull)
{
	struct link *link = &pull->link;
	const uint64_t heard_ns = link->heard_ns;

	if (link->fd < 0)
		return false;
	if (pull->is_aligned && pull->is_streaming &&
	    heard_ns > pull->probed_ns + PROBE_INTERVAL_NS)
		begin_probe(pull);
	for (size_t i = 0; i < READS_PER_STEP && link_fill(link); i++)
		take_messages(pull);
	/* A pong that waited for the next round would make a poor measure. */
	for (uint32_t answers = UINT32_MAX;
	     pull->probe.sent_ns && answers != pull->probe.answers;) {
		answers = pull->probe.answers;
		link_exchange(link, PONG_NS);
		take_messages(pull);
	}
	if (pull->probe.sent_ns ? clock_now_ns() > pull->probed_ns + PROBE_NS : pull->probe.answers)
		end_probe(pull);
	link_flush(link);
	if (!pull->has_waited && pull->is_seeking &&
	    clock_now_ns() > pull->opened_ns + SILENCE_NS) {
		notice("nothing has been pushed to %s yet", pull->options.target);
		pull->has_waited = true;
	}
	if (link->failure || (link->is_file && (pull->has_ended || is_silent(pull))) ||
	    (pull->has_ended && !pull->is_two_way)) {
		end_stream(pull);
		if (!pull->has_ended)
			tell_loss(pull, link->failure ? link_cause(link) : "the file is cut short");
		pull->has_ended = true;
		link_close(link);
	}
	return link->heard_ns != heard_ns;
}

uint64_t pull_horizon_ns(const struct pull *pull)
{
	const bool is_expected = pull->is_streaming || pull->link.is_file;

	return pull->has_ended || !is_expected || is_silent(pull) ? UINT64_MAX : pull->mark_ns;
}

uint64_t pull_latest_ns(const struct pull *pull)
{
	return pull->latest_ns;
}

bool pull_has_ended(const struct pull *pull)
{
	return pull->has_ended;
}

void pull_close(struct pull *pull)
{
	if (!pull)
		return;
	link_close(&pull->link);
	vm_free(&pull->vm);
	event_copier_free(&pull->copier);
	catalog_free(&pull->catalog);
	buffer_free(&pull->payload);
	buffer_free(&pull->early);
	free(pull);
}
