/* Reads a configuration file, by the table of collect_keys.c. */

#include <inttypes.h>
#include <stdio.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/text.h"
#include "base/toml.h"
#include "libweft/filter.h"
#include "select/collect_keys.h"

struct parser {
	struct collect_config *config;
	const char *path;
	struct error *error;
};

__attribute__((format(printf, 3, 4))) static int
fail(const struct parser *parser, const struct toml_node *node, const char *format, ...)
{
	char text[sizeof(parser->error->text)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	return error_set(parser->error, EINVAL, "%s, line %" PRIu32 ": %s", parser->path,
			 node->line, text);
}

static int read_number(const struct parser *parser, const char *name, const struct toml_node *node,
		       uint64_t least, uint64_t most, uint64_t *number)
{
	*number = (uint64_t)node->number;
	if (node->kind == TOML_INTEGER && node->number >= 0 && *number >= least && *number <= most)
		return 0;
	return fail(parser, node, "%s must be a whole number from %" PRIu64 " to %" PRIu64, name,
		    least, most);
}

static int read_choice(const struct parser *parser, const struct config_key *key,
		       const struct toml_node *item, uint64_t *bits)
{
	const char *nearest = NULL;

	for (size_t i = 0; key->choices[i]; i++) {
		if (strcasecmp(item->text, key->choices[i]) == 0) {
			*bits |= UINT64_C(1) << i;
			return 0;
		}
		nearest = text_nearer(item->text, nearest, key->choices[i]);
	}
	return fail(parser, item, "%s has no value \"%s\" (the nearest is \"%s\")", key->name,
		    item->text, nearest);
}

/* TOML's integers are signed, so a config with its top bit set is negative, or a string. */
static int read_custom_counter(const struct parser *parser, const struct toml_node *table,
			       struct perf_specs *specs)
{
	struct perf_spec spec = { .attributes.exclude_guest = true };
	const char *name = NULL;
	uint64_t type = 0;
	char *end;

	for (const struct toml_node *node = table->children; node < table->children + table->count;
	     node++) {
		const bool is_config = strcmp(node->key, "config") == 0;

		if (strcmp(node->key, "name") == 0 && node->kind == TOML_STRING && node->text[0])
			name = node->text;
		else if (is_config && node->kind == TOML_INTEGER)
			spec.attributes.config = (uint64_t)node->number;
		else if (is_config && node->kind == TOML_STRING &&
			 (spec.attributes.config = strtoull(node->text, &end, 0),
			  !*end && end > node->text))
			continue;
		else if (strcmp(node->key, "type") != 0)
			return fail(parser, node,
				    "a custom counter has a name (a string), a type and a config "
				    "(numbers); not this %s",
				    node->key);
		else if (read_number(parser, "type", node, 0, UINT32_MAX, &type) < 0)
			return -EINVAL;
	}
	if (!name || table->count != 3)
		return fail(parser, table, "a custom counter needs a name, a type and a config");
	spec.name = string_copy(name);
	spec.attributes.type = (uint32_t)type;
	ARRAY_PUSH(specs->events, spec);
	return 0;
}

static int read_counter(const struct parser *parser, const struct toml_node *item,
			struct counter_list *list)
{
	const size_t before = list->specs.events.count;
	struct error error;

	if (item->kind == TOML_TABLE)
		return read_custom_counter(parser, item, &list->specs);
	list->has_ipc |= strcasecmp(item->text, "ipc") == 0;
	if (strcasecmp(item->text, "ipc") == 0)
		return 0;

	const int result = perf_specs_add(&list->specs, item->text, &error);

	if (result == -EINVAL)
		return fail(parser, item, "%s", error.text);
	if (result < 0)
		notice("%s", error.text);
	while (result < 0 && list->specs.events.count > before)
		free(list->specs.events.items[--list->specs.events.count].name);
	for (size_t i = before; i < list->specs.events.count; i++)
		for (char *at = list->specs.events.items[i].name;
		     *at && *at != ':' &&
		     list->specs.events.items[i].attributes.type <= PERF_TYPE_SOFTWARE;
		     at++)
			*at = (char)(*at >= 'A' && *at <= 'Z' ? *at - 'A' + 'a' : *at);

	struct perf_spec *specs = list->specs.events.items;

	/* Two of one name would add up on one track. */
	for (size_t i = 0; i < before && list->specs.events.count == before + 1; i++)
		if (strcmp(specs[i].name, specs[before].name) == 0)
			free(specs[--list->specs.events.count].name);
	return 0;
}

static int read_item(const struct parser *parser, const struct config_key *key,
		     const struct toml_node *item, void *target)
{
	uint64_t pid;

	if (key->type == KEY_PIDS) {
		const int result =
			read_number(parser, "each of pid_filters", item, 1, INT32_MAX, &pid);

		if (result == 0 && !pid_list_holds(target, (pid_t)pid))
			ARRAY_PUSH(((struct pid_list *)target)->pids, (pid_t)pid);
		return result;
	}
	if (item->kind != TOML_STRING && !(key->type == KEY_COUNTERS && item->kind == TOML_TABLE))
		return fail(parser, item, "each of %s must be a string, in quotes", key->name);
	if (key->type != KEY_NAMES)
		return key->type == KEY_CHOICES ? read_choice(parser, key, item, target)
						: read_counter(parser, item, target);
	if (!item->text[0] || strlen(item->text) >= COLLECT_NAME_BYTES)
		return fail(parser, item, "each of %s must have from 1 to %d bytes", key->name,
			    COLLECT_NAME_BYTES - 1);
	ARRAY_PUSH(((struct name_list *)target)->names, string_copy(item->text));
	return 0;
}

static int read_value(const struct parser *parser, const struct config_key *key,
		      const struct toml_node *node, void *base)
{
	void *target = (char *)base + key->offset;
	int result = 0;

	if (key->type == KEY_POWER_OF_TWO && (node->number & (int64_t)((uint64_t)node->number - 1)))
		return fail(parser, node, "%s must be a power of two", key->name);
	if (key->type <= KEY_POWER_OF_TWO)
		return read_number(parser, key->name, node, key->least, key->most, target);
	if (key->type == KEY_BOOLEAN) {
		*(bool *)target = node->number;
		return node->kind == TOML_BOOLEAN
			       ? 0
			       : fail(parser, node, "%s must be true or false", key->name);
	}
	if (key->type == KEY_STRING && node->kind != TOML_STRING)
		return fail(parser, node, "%s must be a string, in quotes", key->name);
	if (key->type == KEY_STRING) {
		*(char **)target = string_copy(node->text);
		return 0;
	}
	if (node->kind != TOML_ARRAY)
		return fail(parser, node, "%s must be a list, in brackets", key->name);
	if (!node->count && key->type >= KEY_CHOICES)
		return fail(parser, node,
			    "%s must not be empty (to turn the module off, leave its table out)",
			    key->name);
	for (size_t i = 0; result == 0 && i < node->count; i++)
		result = read_item(parser, key, &node->children[i], target);
	return result;
}

static const struct toml_node *child_named(const struct toml_node *table, const char *name)
{
	for (size_t i = 0; table && i < table->count; i++)
		if (strcmp(table->children[i].key, name) == 0)
			return &table->children[i];
	return NULL;
}

static int read_default(const struct parser *parser, const struct config_key *key, void *base)
{
	SCOPED char *text = string_format("key = %s", key->standard);
	struct toml_node root;

	toml_parse(&root, text);

	const int result = read_value(parser, key, root.children, base);

	toml_free(&root);
	return result;
}

/* `inner` lists the tables that it may hold, up to a NULL. */
static int check_keys(const struct parser *parser, unsigned id, const struct toml_node *table,
		      const char *const *inner)
{
	if (table->kind != TOML_TABLE)
		return fail(parser, table, "%s must be a table",
			    table->key ? table->key : "each user");
	for (const struct toml_node *node = table->children; node < table->children + table->count;
	     node++) {
		const char *nearest = NULL;

		for (const char *const *name = inner; name && *name; name++)
			nearest = text_nearer(node->key, nearest, *name);
		for (const struct config_key *key = config_keys; key->name; key++)
			nearest = text_nearer(node->key, nearest,
					      key->table == id ? key->name : NULL);
		if (id == TABLE_GLOBAL && text_is_one_of(node->key, module_names))
			return fail(parser, node, "there is no key %s (the nearest is bpf.%s)",
				    node->key, node->key);
		if (!nearest || strcmp(nearest, node->key) != 0)
			return fail(parser, node, "there is no key %s here (the nearest is %s)",
				    node->key, nearest ? nearest : "");
	}
	return 0;
}

/* With no table, every key has its default. */
static int read_table(const struct parser *parser, unsigned id, const struct toml_node *table,
		      const char *const *inner, void *base)
{
	int result = table ? check_keys(parser, id, table, inner) : 0;

	for (const struct config_key *key = config_keys; result == 0 && key->name; key++) {
		const struct toml_node *node = child_named(table, key->name);

		if (key->table == id && (node || key->standard))
			result = node ? read_value(parser, key, node, base)
				      : read_default(parser, key, base);
		else if (key->table == id && table)
			result = fail(parser, table, "%s is missing", key->name);
	}
	return result;
}

static int check_user(const struct parser *parser, const struct toml_node *table,
		      const struct user_config *user)
{
	const char *fault = log_filter_check(user->log_filter);
	const size_t room = sizeof(((struct sockaddr_un *)NULL)->sun_path);

	if (!user->socket[0] || strlen(user->socket) >= room)
		return fail(parser, child_named(table, "socket"),
			    "socket must have from 1 to %zu bytes", room - 1);
	return fault ? fail(parser, child_named(table, "log_filter"),
			    "cannot use the log_filter \"%s\": %s", user->log_filter, fault)
		     : 0;
}

static int read_users(const struct parser *parser, const struct toml_node *users)
{
	struct collect_config *config = parser->config;
	int result = users->kind == TOML_ARRAY
			     ? 0
			     : fail(parser, users,
				    "each application needs its own [[user]], in double brackets");

	for (size_t i = 0; result == 0 && i < users->count; i++) {
		ARRAY_PUSH(config->users, (struct user_config){ 0 });
		result = read_table(parser, TABLE_USER, &users->children[i], NULL,
				    &config->users.items[i]);
		if (result == 0)
			result = check_user(parser, &users->children[i], &config->users.items[i]);
	}
	return result;
}

static int read_root(const struct parser *parser, const struct toml_node *root)
{
	static const char *const tables[] = { "bpf", "global", "user", NULL };
	const struct toml_node *bpf = child_named(root, "bpf"),
			       *global = child_named(root, "global"),
			       *users = child_named(root, "user");
	struct collect_config *config = parser->config;
	int result = read_table(parser, TABLE_GLOBAL, root, tables, config);

	if (result == 0 && global && (global->kind != TOML_TABLE || global->count))
		result = child_named(root, "buffer_size")
				 ? fail(parser, global,
					"buffer_size is set both here and at the top")
				 : read_table(parser, TABLE_GLOBAL, global, NULL, config);
	if (result == 0)
		result = read_table(parser, TABLE_BPF, bpf, module_names, config);
	for (unsigned module = 0; result == 0 && module < MODULE_COUNT; module++) {
		const struct toml_node *table = child_named(bpf, module_names[module]);

		config->modules[module].is_on |= table != NULL;
		result = read_table(parser, module, table, NULL, config);
		config->modules[MODULE_TRACKER].is_on |=
			table && collect_config_names(config, module)->names.count;
	}
	if (result == 0 && config->modules[MODULE_PROFILER].is_on &&
	    !config->profiler.user_samples && !config->profiler.kernel_samples)
		result = fail(parser, child_named(bpf, "profiler"),
			      "the profiler needs user_samples or kernel_samples");
	return result == 0 && users ? read_users(parser, users) : result;
}

/* TOML is UTF-8, but some editors save Latin-1. An error is told as it was in the first reading. */
static void parse_text(struct toml_node *root, const char *text)
{
	SCOPED struct buffer converted = { 0 };
	struct toml_node again;

	toml_parse(root, text);
	if (root->kind != TOML_ERROR)
		return;
	for (const uint8_t *at = (const uint8_t *)text; *at; at++)
		text_put_character(&converted, *at);
	toml_parse(&again, buffer_string(&converted));
	toml_free(again.kind == TOML_ERROR ? &again : root);
	*root = again.kind == TOML_ERROR ? *root : again;
}

int collect_config_read(struct collect_config *config, const char *path, struct error *error)
{
	const struct parser parser = { config, path, error };
	SCOPED struct buffer text = { 0 };
	struct toml_node root = { 0 };
	int result = file_load_text(&text, path);

	*config = (struct collect_config){ 0 };
	if (result < 0)
		return file_text_error(error, result, "cannot read the configuration", path);
	parse_text(&root, buffer_string(&text));
	result = root.kind == TOML_ERROR ? fail(&parser, &root, "%s", root.text)
					 : read_root(&parser, &root);
	toml_free(&root);
	return result;
}

static void free_names(struct name_list *list)
{
	ARRAY_EACH(name, list->names)
		free(*name);
	free(list->names.items);
}

void collect_config_free(struct collect_config *config)
{
	for (size_t i = 0; i < MODULE_COUNT; i++) {
		free_names(&config->modules[i].names);
		free(config->modules[i].pids.pids.items);
	}
	ARRAY_EACH(user, config->users) {
		free(user->socket);
		free(user->log_filter);
	}
	free_names(&config->names);
	free_names(&config->block.devices);
	perf_specs_free(&config->counters.specs);
	free(config->users.items);
}
