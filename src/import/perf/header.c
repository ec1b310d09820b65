#include "import/perf/header.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "kernel/perf_ring.h"
#include "kernel/tracefs.h"

enum {
	PIPE_HEADER_BYTES = 16,
	FEATURE_BITS = 256,
	SECTION_BYTES = 16,
	BUILD_ID_BYTES = 20,
	BUILD_ID_HAS_SIZE = 1 << 15
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_IDS,
	FEATURE_HOSTNAME,
	FEATURE_RELEASE,
	FEATURE_ARCHITECTURE = 6,
	FEATURE_CPU_MODEL = 8,
	FEATURE_COMMAND_LINE = 11,
	FEATURE_EVENT_NAMES,
	FEATURE_DIRECTORY = 24,
};

enum {
	RECORD_HEADER_ATTR = 64,
	RECORD_HEADER_TRACING_DATA = 66,
	RECORD_HEADER_BUILD_ID,
	RECORD_AUXTRACE = 71,
	RECORD_HEADER_FEATURE = 80
};

/* As much of it as the file has. */
static struct cursor section_of(struct perf_header *header, struct cursor file,
				struct cursor *table)
{
	const uint64_t offset = cursor_unsigned(table, 8), size = cursor_unsigned(table, 8);

	cursor_take(&file, offset);
	header->session.is_damaged |= table->failed || file.failed || size > cursor_left(&file);
	return cursor_take(&file, MIN(size, cursor_left(&file)));
}

static void add_kind(struct perf_header *header, struct cursor attributes, struct cursor ids)
{
	struct perf_kind *kind = memory_zeroed(1, sizeof(*kind));

	if (cursor_left(&attributes))
		memcpy(&kind->attributes, attributes.at,
		       MIN(cursor_left(&attributes), sizeof(kind->attributes)));
	ARRAY_PUSH(header->session.kinds, kind);
	while (cursor_left(&ids) >= 8)
		map_put(&header->session.kinds_by_id, cursor_unsigned(&ids, 8), kind);
}

static const char *string_of(struct cursor *bytes)
{
	struct cursor text = cursor_take(bytes, cursor_unsigned(bytes, 4));

	return cursor_terminated(&text);
}

static void read_formats(struct perf_header *header, struct cursor *bytes, const char *system)
{
	for (uint64_t count = cursor_unsigned(bytes, 4); count && !bytes->failed; count--) {
		const struct cursor format = cursor_take(bytes, cursor_unsigned(bytes, 8));

		if (!format.failed)
			tracepoints_add(&header->session.formats, system, format);
	}
}

static void read_tracing_data(struct perf_header *header, struct cursor bytes)
{
	/* The magic and the version; then the byte order, and the sizes of a long and a page. */
	cursor_terminated(&bytes);
	cursor_take(&bytes, 6);
	for (int i = 0; i < 2; i++) {
		cursor_terminated(&bytes);
		cursor_take(&bytes, cursor_unsigned(&bytes, 8));
	}
	read_formats(header, &bytes, "ftrace");
	for (uint64_t count = cursor_unsigned(&bytes, 4); count && !bytes.failed; count--) {
		const char *system = cursor_terminated(&bytes);

		read_formats(header, &bytes, system);
	}
	header->session.is_damaged |= bytes.failed;
}

static void read_build_id(struct perf_header *header, uint16_t misc, struct cursor body)
{
	cursor_take(&body, 4);

	const struct cursor id = cursor_take(&body, 24);
	const uint64_t key = mapped_file_path_key(cursor_terminated(&body));

	if (body.failed)
		return;

	const size_t size = misc & BUILD_ID_HAS_SIZE ? MIN(id.at[BUILD_ID_BYTES], BUILD_ID_BYTES)
						     : BUILD_ID_BYTES;

	free(map_get(&header->build_ids, key));
	map_put(&header->build_ids, key, text_hex(id.at, size));
}

static void read_build_ids(struct perf_header *header, struct cursor bytes)
{
	while (cursor_left(&bytes)) {
		const struct perf_event_header record = perf_record_header(&bytes);

		read_build_id(header, record.misc,
			      cursor_take(&bytes, record.size - sizeof(record)));
	}
}

static void read_event_names(struct perf_header *header, struct cursor bytes)
{
	const uint64_t count = cursor_unsigned(&bytes, 4),
		       attribute_bytes = cursor_unsigned(&bytes, 4);

	for (size_t i = 0; i < count && i < header->session.kinds.count; i++) {
		cursor_take(&bytes, attribute_bytes);

		const uint64_t ids = cursor_unsigned(&bytes, 4);
		const char *name = string_of(&bytes);

		cursor_take(&bytes, 8 * ids);
		if (name[0] && !header->session.kinds.items[i]->name)
			header->session.kinds.items[i]->name = string_copy(name);
	}
}

static void read_command_line(const struct perf_header *header, struct cursor bytes)
{
	SCOPED struct buffer line = { 0 };

	for (uint64_t count = cursor_unsigned(&bytes, 4); count && !bytes.failed; count--)
		buffer_printf(&line, line.size ? " %s" : "%s", string_of(&bytes));
	pipeline_property(header->pipeline, "command_line", "%s", buffer_string(&line));
}

static void read_architecture(struct perf_header *header, const char *name)
{
	struct utsname own;

	header->session.is_foreign = name[0] && uname(&own) == 0 && strcmp(own.machine, name) != 0;
	if (header->session.is_foreign)
		notice("this perf.data is from %s, so weft cannot name or unwind its programs' "
		       "frames here "
		       "(convert it with weft on that machine)",
		       name);
}

static void read_feature(struct perf_header *header, uint64_t feature, struct cursor bytes)
{
	struct utsname names;

	if (feature == FEATURE_TRACING_DATA) {
		read_tracing_data(header, bytes);
	} else if (feature == FEATURE_BUILD_IDS) {
		read_build_ids(header, bytes);
	} else if (feature == FEATURE_HOSTNAME || feature == FEATURE_CPU_MODEL) {
		pipeline_property(header->pipeline,
				  feature == FEATURE_HOSTNAME ? "hostname" : "cpu.model", "%s",
				  string_of(&bytes));
	} else if (feature == FEATURE_RELEASE) {
		const char *release = string_of(&bytes);

		pipeline_property(header->pipeline, "kernel.release", "%s", release);
		header->session.space_options.is_this_kernel =
			uname(&names) == 0 && strcmp(names.release, release) == 0;
	} else if (feature == FEATURE_ARCHITECTURE) {
		const char *machine = string_of(&bytes);

		pipeline_property(header->pipeline, "kernel.machine", "%s", machine);
		read_architecture(header, machine);
	} else if (feature == FEATURE_COMMAND_LINE) {
		read_command_line(header, bytes);
	} else if (feature == FEATURE_EVENT_NAMES) {
		read_event_names(header, bytes);
	} else if (feature == FEATURE_DIRECTORY) {
		header->has_ring_files = cursor_unsigned(&bytes, 8) > 0;
	}
}

bool perf_header_read(struct perf_header *header, struct cursor file, struct pipeline *pipeline)
{
	struct cursor fixed = file, rest = file;

	*header = (struct perf_header){ pipeline,
					.session.space_options.build_ids = &header->build_ids };
	tracepoints_init(&header->session.formats, false, sizeof(long));
	cursor_take(&fixed, 8);
	if (cursor_unsigned(&fixed, 8) == PIPE_HEADER_BYTES) {
		header->data = fixed;
		return true;
	}

	const uint64_t kind_bytes = cursor_unsigned(&fixed, 8);

	for (struct cursor kinds = section_of(header, file, &fixed);
	     kind_bytes > SECTION_BYTES && cursor_left(&kinds) >= kind_bytes;) {
		const struct cursor attributes = cursor_take(&kinds, kind_bytes - SECTION_BYTES);

		add_kind(header, attributes, section_of(header, file, &kinds));
	}
	header->data = section_of(header, file, &fixed);
	cursor_take(&fixed, SECTION_BYTES);

	const struct cursor bits = cursor_take(&fixed, FEATURE_BITS / 8);

	if (fixed.failed || !header->session.kinds.count)
		return false;
	/* perf sets the size, and writes the features, only when it ends well. */
	if (!cursor_left(&header->data)) {
		header->data.end = file.end;
		header->session.is_damaged = true;
		return true;
	}
	rest.at = header->data.end;
	for (uint64_t feature = 0; feature < FEATURE_BITS; feature++)
		if (bits.at[feature / 8] >> feature % 8 & 1)
			read_feature(header, feature, section_of(header, file, &rest));
	return true;
}

void perf_header_take(struct perf_header *header, struct perf_event_header record,
		      struct cursor body, struct cursor *rest)
{
	const uint32_t type = record.type;
	struct cursor start = body;

	if (type == RECORD_HEADER_ATTR) {
		const struct cursor attributes =
			cursor_take(&body, cursor_unsigned(&start, 8) >> 32);

		add_kind(header, attributes, body);
	} else if (type == RECORD_HEADER_TRACING_DATA) {
		read_tracing_data(header, cursor_take(rest, cursor_unsigned(&body, 4)));
	} else if (type == RECORD_HEADER_BUILD_ID) {
		read_build_id(header, record.misc, body);
	} else if (type == RECORD_AUXTRACE) {
		cursor_take(rest, cursor_unsigned(&body, 8));
	} else if (type == RECORD_HEADER_FEATURE) {
		const uint64_t feature = cursor_unsigned(&body, 8);

		read_feature(header, feature, body);
	}
}

struct borrowing {
	struct perf_header *header;
	struct map wanted;
	struct buffer text;
	int root;
};

static void borrow(void *context, const char *system, const char *name)
{
	struct borrowing *borrowing = context;
	struct buffer *text = &borrowing->text;

	if (file_load(text, TRACEFS_EVENT "id", borrowing->root, system, name) == 0 &&
	    map_get(&borrowing->wanted, strtoull(buffer_string(text), NULL, 10)) &&
	    file_load(text, TRACEFS_EVENT "format", borrowing->root, system, name) == 0)
		tracepoints_add(&borrowing->header->session.formats, system,
				cursor_over(text->data, text->size));
}

void perf_header_borrow_formats(struct perf_header *header)
{
	struct borrowing borrowing = { header };
	const size_t known = header->session.formats.by_id.count;
	struct error error;

	ARRAY_EACH(kind, header->session.kinds)
		if ((*kind)->attributes.type == PERF_TYPE_TRACEPOINT &&
		    !map_get(&header->session.formats.by_id, (*kind)->attributes.config))
			map_put(&borrowing.wanted, (*kind)->attributes.config, *kind);
	if (borrowing.wanted.count && (borrowing.root = tracefs_open(&error)) >= 0) {
		tracefs_each_event(borrowing.root, borrow, &borrowing);
		close(borrowing.root);
	}
	if (header->session.formats.by_id.count > known)
		notice("the file has lost the formats of its tracepoints; using this kernel's, "
		       "which are right only if it made the file");
	map_free(&borrowing.wanted, NULL);
	buffer_free(&borrowing.text);
}

void perf_header_free(struct perf_header *header)
{
	perf_session_free(&header->session);
	map_free(&header->build_ids, free);
}
