/* pprof's profile.proto, gzipped. Each name or sampled line is a function and a location, with the
 * same id. */
#include <zlib.h>

#include "base/text.h"
#include "export/flame_weights.h"
#include "export/protobuf.h"

enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING,
	PROFILE_TIME = 9,
	PROFILE_DURATION,
	PROFILE_DEFAULT_TYPE = 14,
	TYPE_NAME = 1,
	TYPE_UNIT,
	SAMPLE_LOCATION = 1,
	SAMPLE_VALUE,
	MAPPING_ID = 1,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_LINE = 4,
	LINE_FUNCTION = 1,
	LINE_NUMBER,
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILE = 4,
	GZIP_WINDOW = 15 + 16,
};

struct profile {
	struct buffer bytes;
	uint64_t strings;
};

/* The table may come in parts, between the other fields. */
static uint64_t add_string(struct profile *profile, const char *text)
{
	proto_string(&profile->bytes, PROFILE_STRING, text);
	return profile->strings++;
}

static void put_type(struct profile *profile, const char *name, const char *unit)
{
	const uint64_t name_index = add_string(profile, name),
		       unit_index = add_string(profile, unit);

	PROTO_MESSAGE(&profile->bytes, PROFILE_SAMPLE_TYPE) {
		proto_number(&profile->bytes, TYPE_NAME, name_index);
		proto_number(&profile->bytes, TYPE_UNIT, unit_index);
	}
}

static void put_mapping(struct profile *profile, const struct labels *labels)
{
	SCOPED char *program = labels_program(labels);
	const uint64_t file = add_string(profile, program);

	PROTO_MESSAGE(&profile->bytes, PROFILE_MAPPING) {
		proto_number(&profile->bytes, MAPPING_ID, 1);
		proto_number(&profile->bytes, MAPPING_FILE, file);
		proto_number(&profile->bytes, MAPPING_HAS_FUNCTIONS, 1);
	}
}

static void put_function(struct profile *profile, uint64_t id, const struct name_group *group)
{
	const struct function *function = group->function;
	SCOPED char *file = text_escaped(function && function->file ? function->file : "");
	struct buffer *out = &profile->bytes;
	const uint64_t index = add_string(profile, group->shown),
		       file_index = file[0] ? add_string(profile, file) : 0;

	PROTO_MESSAGE(out, PROFILE_FUNCTION) {
		proto_number(out, FUNCTION_ID, id);
		proto_number(out, FUNCTION_NAME, index);
		if (file_index)
			proto_number(out, FUNCTION_FILE, file_index);
	}
	PROTO_MESSAGE(out, PROFILE_LOCATION) {
		proto_number(out, LOCATION_ID, id);
		proto_number(out, LOCATION_MAPPING, 1);
		PROTO_MESSAGE(out, LOCATION_LINE) {
			proto_number(out, LINE_FUNCTION, id);
			if (function && file_index && (function->flags & FUNCTION_AT_LINE))
				proto_number(out, LINE_NUMBER, function->line);
		}
	}
}

static void put_sample(struct buffer *out, const struct call_tree *tree,
		       const struct call_node *node, uint64_t count, uint64_t amount)
{
	PROTO_MESSAGE(out, PROFILE_SAMPLE) {
		for (const struct call_node *frame = node; frame > tree->nodes.items;
		     frame = &tree->nodes.items[frame->parent])
			proto_number(out, SAMPLE_LOCATION, frame->name + 1);
		proto_number(out, SAMPLE_VALUE, count);
		proto_number(out, SAMPLE_VALUE, amount);
	}
}

static void put_gzipped(struct buffer *out, const struct buffer *bytes)
{
	z_stream stream = { .next_in = bytes->data, .avail_in = (uInt)bytes->size };

	if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		abort();
	stream.avail_out = (uInt)deflateBound(&stream, bytes->size);
	stream.next_out = buffer_reserve(out, stream.avail_out);
	deflate(&stream, Z_FINISH);
	out->size += stream.total_out;
	deflateEnd(&stream);
}

static void put_names(struct profile *profile, const struct labels *labels,
		      const struct call_tree *tree)
{
	put_mapping(profile, labels);
	for (size_t i = 0; i < tree->names.groups.count; i++)
		put_function(profile, i + 1, &tree->names.groups.items[i]);
}

static void finish(struct profile *profile, const struct catalog *catalog, struct output *output)
{
	const int64_t start_ns = catalog_number(catalog, "start_ns", 0);

	proto_number(&profile->bytes, PROFILE_TIME,
		     (uint64_t)(start_ns + catalog_number(catalog, "clock.wall_offset_ns", 0)));
	proto_number(&profile->bytes, PROFILE_DURATION,
		     (uint64_t)(catalog_number(catalog, "end_ns", start_ns) - start_ns));
	put_gzipped(&output->text, &profile->bytes);
	buffer_free(&profile->bytes);
}

void pprof_export(struct reading *reading, const void *options)
{
	struct profile profile = { 0 };
	struct call_tree tree;
	bool is_sampled = false;

	(void)options;
	call_tree_build_by_line(&tree, reading);
	ARRAY_EACH(node, tree.nodes)
		is_sampled |= node->samples > 0;
	add_string(&profile, "");
	put_type(&profile, is_sampled ? "samples" : "calls", "count");
	put_type(&profile, !is_sampled ? "wall" : tree.has_waits ? "delay" : "cpu", "nanoseconds");
	if (is_sampled && !tree.nodes.items[0].children_ns)
		proto_number(&profile.bytes, PROFILE_DEFAULT_TYPE, add_string(&profile, "samples"));
	put_names(&profile, &reading->labels, &tree);
	ARRAY_EACH(node, tree.nodes)
		if (node > tree.nodes.items && (!is_sampled || node->samples))
			put_sample(&profile.bytes, &tree, node,
				   is_sampled ? node->samples : node->calls,
				   node->total_ns - node->children_ns);
	finish(&profile, reading->labels.catalog, reading->output);
	call_tree_free(&tree);
}

/* The types have the names that Go's heap profiles give them, which pprof's flags know. */
void pprof_write_heap(struct output *output, const struct labels *labels,
		      const struct flame_weights *weights)
{
	const struct call_tree *tree = &weights->tree;
	struct profile profile = { 0 };

	add_string(&profile, "");
	put_type(&profile, "inuse_objects", "count");
	put_type(&profile, "inuse_space", "bytes");
	put_names(&profile, labels, tree);
	for (size_t i = 1; i < tree->nodes.count; i++)
		if (weights->objects[i])
			put_sample(&profile.bytes, tree, &tree->nodes.items[i], weights->objects[i],
				   weights->own[i]);
	finish(&profile, labels->catalog, output);
}
