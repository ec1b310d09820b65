#include "cli/options/perf_config.h"

#include <ctype.h>

#include "base/file.h"
#include "base/text.h"

enum {
	ALIGNMENT_LIMIT = 1000
};

static char *trimmed(char *text)
{
	text += strspn(text, " \t");
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = 0;
	return text;
}

static char *lowered(char *text)
{
	for (char *at = text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return text;
}

/* Drops the quotes and the comment. */
static void clean(char *line)
{
	char *out = line;

	for (bool is_quoted = false; *line && (is_quoted || (*line != '#' && *line != ';'));
	     line++) {
		if (*line == '"')
			is_quoted = !is_quoted;
		else
			*out++ = *(line += *line == '\\' && line[1]);
	}
	*out = 0;
}

static bool *flag_named(struct perf_config *config, const char *key)
{
	const struct {
		const char *key;
		bool *flag;
	} flags[] = {
		{ "show_timestamp", &config->layout.shows_time },
		{ "show_duration", &config->layout.shows_duration },
		{ "show_arg_names", &config->layout.shows_names },
		{ "show_zeros", &config->layout.shows_zeros },
		{ "show_prefix", &config->layout.shows_prefixes },
		{ "no_inherit", &config->skips_children },
	};

	for (size_t i = 0; i < COUNT_OF(flags); i++)
		if (strcmp(key, flags[i].key) == 0)
			return flags[i].flag;
	return NULL;
}

/* Returns what the value should have been, or NULL. A key alone means yes. */
static const char *apply(struct perf_config *config, const char *key, char *value)
{
	bool *flag = flag_named(config, key);
	uint64_t columns;

	if (flag) {
		*flag = !value ||
			text_is_one_of(lowered(value),
				       (const char *const[]){ "yes", "true", "on", "1", NULL });
		return *flag || text_is_one_of(value, (const char *const[]){ "no", "false", "off",
									     "0", "", NULL })
			       ? NULL
			       : "yes or no";
	}
	if (strcmp(key, "args_alignment") == 0) {
		if (!value || !text_parse_number(value, 0, ALIGNMENT_LIMIT, &columns))
			return "a number from 0 to 1000";
		config->layout.alignment = (uint32_t)columns;
	}
	if (strcmp(key, "tracepoint_beautifiers") == 0) {
		config->prints_tracepoints = value && strcasecmp(value, "libtraceevent") == 0;
		return config->prints_tracepoints || (value && strcasecmp(value, "libbeauty") == 0)
			       ? NULL
			       : "libtraceevent or libbeauty";
	}
	if (strcmp(key, "add_events") == 0) {
		free(config->events);
		config->events = value ? string_copy(value) : NULL;
	}
	return NULL;
}

static int parse(struct perf_config *config, char *rest, const char *path, struct error *error)
{
	bool is_ours = false;

	for (char *line; (line = strsep(&rest, "\r\n"));) {
		clean(line);
		line = trimmed(line);
		if (line[0] == '[') {
			is_ours = strcmp(lowered(trimmed(strsep(&line, "]") + 1)), "trace") == 0;
			line = line ? trimmed(line) : NULL;
		}
		if (!is_ours || !line || !line[0])
			continue;

		const char *key = lowered(trimmed(strsep(&line, "=")));
		char *value = line ? trimmed(line) : NULL;
		const char *wanted = apply(config, key, value);

		if (wanted)
			return error_set(error, EINVAL,
					 "cannot use trace.%s '%s' in %s: it must be %s", key,
					 value ? value : "", path, wanted);
	}
	return 0;
}

static int read_file(struct perf_config *config, const char *path, struct error *error)
{
	SCOPED struct buffer text = { 0 };
	const int result = file_load_text(&text, path);

	if (result == -ENOENT || result == -ENOTDIR || result == -EACCES)
		return 0;
	if (result < 0)
		return file_text_error(error, result, "cannot read the settings in", path);
	return parse(config, buffer_string(&text), path, error);
}

int perf_config_read(struct perf_config *config, struct error *error)
{
	const char *only = getenv("PERF_CONFIG"), *home = getenv("HOME");
	SCOPED char *own = string_format("%s/.perfconfig", home ? home : "");

	*config = (struct perf_config){ TRACE_LAYOUT_DEFAULTS };

	int result = read_file(config, only ? only : "/etc/perfconfig", error);

	if (result == 0 && !only && home)
		result = read_file(config, own, error);
	/* Without names, only its place tells which argument a value is. */
	config->layout.shows_zeros |= !config->layout.shows_names;
	return result;
}
