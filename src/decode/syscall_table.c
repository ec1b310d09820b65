#include "decode/syscall_table.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/text.h"
#include "decode/constants.h"

#define RAW_ARGUMENTS "arg0:raw arg1:raw arg2:raw arg3:raw arg4:raw arg5:raw"

/* Past this many types, all unknown numbers share one. */
enum {
	TYPE_LIMIT = 4096
};

struct signature {
	const char *name;
	const char *arguments; /* each variant follows on a line of its own */
	uint32_t classes;      /* a bit for each */
};

struct trait_rule {
	const char *glob;
	uint32_t traits;
};

struct machine_names {
	const char *machine;
	uint32_t count;
	const char *names; /* by number, each with a zero after it */
};

#include "arch/machine.h"
#include "syscall_table.inc"

/* One word of a signature. */
struct parameter {
	const char *name, *type_name;
	const struct argument_type *type; /* NULL for a set of constants */
	enum tasks_when when;
};

const char *syscall_name(enum tasks_abi abi, uint32_t number)
{
	return number < TASKS_SYSCALL_LIMIT ? signatures[abi][number].name : NULL;
}

int syscall_number(enum tasks_abi abi, const char *name)
{
	for (int number = 0; number < TASKS_SYSCALL_LIMIT; number++)
		if (signatures[abi][number].name && strcmp(signatures[abi][number].name, name) == 0)
			return number;
	return -1;
}

const char *syscall_name_on(const char *machine, uint32_t number)
{
	if (strcmp(machine, MACHINE_UNAME) == 0)
		return syscall_name(TASKS_ABI_64, number);
	for (size_t i = 0; i < COUNT_OF(machines); i++) {
		const char *name = machines[i].names;

		if (strcmp(machine, machines[i].machine) != 0 || number >= machines[i].count)
			continue;
		while (number--)
			name += strlen(name) + 1;
		return name[0] ? name : NULL;
	}
	return NULL;
}

int syscall_number_on(const char *machine, const char *name)
{
	for (uint32_t number = 0; number < TASKS_SYSCALL_LIMIT; number++) {
		const char *known = syscall_name_on(machine, number);

		if (known && strcmp(known, name) == 0)
			return (int)number;
	}
	return -1;
}

bool syscall_is_in_class(enum tasks_abi abi, uint32_t number, size_t class)
{
	return signatures[abi][number].classes >> class & 1;
}

uint32_t syscall_traits(const char *name)
{
	uint32_t traits = 0;

	for (size_t i = 0; i < COUNT_OF(trait_rules); i++)
		if (fnmatch(trait_rules[i].glob, name, 0) == 0)
			traits |= trait_rules[i].traits;
	return traits;
}

static const char *arguments_of(enum tasks_abi abi, uint32_t number)
{
	return syscall_name(abi, number) && signatures[abi][number].arguments
		       ? signatures[abi][number].arguments
		       : RAW_ARGUMENTS;
}

bool syscall_takes_files(enum tasks_abi abi, uint32_t number)
{
	const char *arguments = arguments_of(abi, number);

	return strstr(arguments, ":fd") || strstr(arguments, ":dirfd") ||
	       strstr(arguments, ":path");
}

bool syscall_returns_fd(enum tasks_abi abi, uint32_t number)
{
	return strstr(arguments_of(abi, number), "=fd");
}

static struct parameter parse_parameter(char *word, enum tasks_abi abi)
{
	char *mark = strpbrk(word, "<>!");
	struct parameter parameter = { .when = !mark	      ? WHEN_ANY
					       : *mark == '<' ? WHEN_EARLY
					       : *mark == '!' ? WHEN_INTERRUPTED
							      : WHEN_SUCCESS };

	if (mark)
		*mark = 0;
	parameter.name = strsep(&word, ":");
	parameter.type_name = word ? word : "x";
	parameter.type = argument_type_find(parameter.type_name, abi);
	return parameter;
}

static struct tasks_copy copy_for(const struct parameter *parameter, uint32_t data_bytes)
{
	const struct argument_type *type = parameter->type;
	struct tasks_copy copy = type->copy;

	/* A vector is still copied, for its addresses and lengths. */
	if (type->is_payload && !data_bytes && type->shape <= SHAPE_DATA)
		return (struct tasks_copy){ COPY_NOTHING };
	if (type->is_payload || type->shape == SHAPE_OPTION)
		copy.limit = (uint16_t)MIN(MAX(copy.limit, data_bytes + (copy.how == COPY_STRING)),
					   TASKS_TEXT_BYTES);
	copy.when = parameter->when & 3;
	if (copy.when == WHEN_SUCCESS && copy.how == COPY_COUNTED)
		copy.how = type->shape == SHAPE_ADDRESS || type->shape == SHAPE_OPTION
				   ? COPY_POINTED
				   : COPY_RETURNED;
	return copy;
}

/* How the programs on sockets and on the scheduler find what it moves or waits for. */
static struct tasks_plan plan_of_descriptors(const char *name)
{
	static const struct {
		const char *names;
		struct tasks_plan plan;
	} kinds[] = {
		{ "read", { .moves = MOVES_BYTES } },
		{ "write sendto", { .moves = MOVES_BYTES, .sends = true } },
		{ "recvfrom", { .moves = MOVES_BYTES, .peeks = true } },
		{ "readv preadv2", { .moves = MOVES_VECTOR } },
		{ "writev pwritev2", { .moves = MOVES_VECTOR, .sends = true } },
		{ "recvmsg", { .moves = MOVES_MESSAGE, .peeks = true } },
		{ "sendmsg", { .moves = MOVES_MESSAGE, .sends = true } },
		{ "sendfile", { .moves = MOVES_PAGES, .sends = true } },
		{ "epoll_wait epoll_pwait epoll_pwait2", { .polls = POLLS_EPOLL } },
		{ "poll ppoll", { .polls = POLLS_LIST } },
		{ "select pselect6", { .polls = POLLS_SETS } },
	};

	for (size_t i = 0; name && i < COUNT_OF(kinds); i++)
		if (text_is_word_of(name, kinds[i].names))
			return kinds[i].plan;
	return (struct tasks_plan){ .is_exec = name && text_starts_with(name, "execve") };
}

struct tasks_plan syscall_plan(enum tasks_abi abi, uint32_t number, uint32_t data_bytes)
{
	struct tasks_plan plan = plan_of_descriptors(syscall_name(abi, number));
	char *text = string_copy(arguments_of(abi, number)), *lines = text,
	     *rest = strsep(&lines, "\n");

	for (size_t i = 0; i < TASKS_ARG_LIMIT && rest && rest[0] && rest[0] != '='; i++) {
		const struct parameter parameter = parse_parameter(strsep(&rest, " "), abi);

		if (!parameter.type || parameter.type->copy.how == COPY_NOTHING)
			continue;
		plan.args[i] = copy_for(&parameter, data_bytes);
		if (plan.args[i].how == COPY_NOTHING)
			continue;
		plan.copies = true;
		plan.copies_early |= parameter.when == WHEN_EARLY;
		if (plan.args[i].how == COPY_POINTED)
			plan.sized = (uint8_t)(i + 1);
		if ((plan.args[i].how == COPY_MESSAGE || plan.args[i].how == COPY_MESSAGES) &&
		    parameter.when == WHEN_SUCCESS)
			plan.sized = (uint8_t)i;
		if (i && i <= TASKS_LAST_TWIN && parameter.when == WHEN_SUCCESS &&
		    plan.args[i - 1].when == WHEN_ANY && plan.args[i - 1].how > COPY_FILE)
			plan.twin = (uint8_t)i;
	}
	free(text);
	return plan;
}

static char *keep(struct syscall_type *type, char *text)
{
	ARRAY_PUSH(type->strings, text);
	return text;
}

static void add_field(struct syscall_type *type, const char *name, enum field_type field_type,
		      const char *format)
{
	type->schema.fields[type->schema.field_count++] =
		(struct field){ name, field_type, format };
}

static void add_argument(struct syscall_type *type, struct syscall_argument *argument, char *word,
			 enum tasks_abi abi, uint32_t data_bytes)
{
	const struct parameter given = parse_parameter(word, abi);
	const struct argument_type *found = given.type ? given.type : argument_type_find("u", abi);
	const bool is_withheld = found->is_payload && !data_bytes;
	const char *format = is_withheld  ? WITHHELD_FORMAT
			     : given.type ? found->field.format
					  : constants_own_name(given.type_name);

	if (is_withheld && found->shape == SHAPE_NUMBER)
		return;
	*argument = (struct syscall_argument){ found,
					       type->schema.field_count,
					       found->is_narrow || abi == TASKS_ABI_32,
					       given.when == WHEN_SUCCESS ||
						       given.when == WHEN_INTERRUPTED,
					       given.when,
					       data_bytes };
	add_field(type, given.name, found->field.type,
		  argument->is_output ? keep(type, string_format("out_%s", format)) : format);
	if (found->shape == SHAPE_FILE)
		add_field(type, keep(type, string_format("%s_path", given.name)), FIELD_TEXT,
			  "referent");
	for (size_t i = 0; i < MEMBER_LIMIT && found->members[i].size; i++) {
		struct field member = found->members[i].field;

		member.format = constants_own_name(member.format);
		argument->members[i] = field_style_of(&member);
	}
}

/* The type points into the two strings. */
static struct syscall_type *create_type(const char *name, char *words, enum tasks_abi abi,
					const struct syscall_table *table)
{
	struct syscall_type *type = memory_zeroed(1, sizeof(*type));
	const char *result_format = "result";
	size_t index = 0;

	type->schema = (struct schema){ .name = name, .class = EVENT_SYSCALL, .is_span = true };
	type->schema.traits = syscall_traits(schema_own_name(&type->schema));
	for (char *word; (word = strsep(&words, " ")) && word[0]; index++) {
		if (strcmp(word, "=fd") == 0)
			type->names_result = table->names_results;
		else if (word[0] == '=')
			result_format = keep(type, string_format("%s_result", word + 1));
		else if (strcmp(word, "_") != 0)
			add_argument(type, &type->arguments[index], word, abi, table->data_bytes);
	}
	if (type->names_result)
		add_field(type, "result_path", FIELD_TEXT, RETURNED_REFERENT_FORMAT);
	add_field(type, "result", FIELD_SIGNED, result_format);
	return type;
}

/* Takes "ARGUMENT MASK " off the text. */
static struct syscall_condition start_condition(char **text)
{
	struct syscall_condition condition = { (uint32_t)strtoul(*text, text, 0) };

	condition.mask = (uint32_t)strtoul(*text, text, 0);
	++*text;
	return condition;
}

static uint32_t value_of_word(const char *word)
{
	uint64_t value = strtoul(word, NULL, 0);

	if (!isdigit((unsigned char)word[0]))
		constants_value(word, &value);
	return (uint32_t)value;
}

/* Takes "ARGUMENT MASK VALUE...|WORDS". Another condition, with one value, and a comma may lead. */
static void add_variants(struct syscall_type *base, char *line, enum tasks_abi abi,
			 const struct syscall_table *table)
{
	char *text = strsep(&line, "|");
	struct syscall_variant variant = { .type = create_type(base->schema.name, line, abi,
							       table) };

	if (strchr(text, ',')) {
		variant.conditions[1] = start_condition(&text);
		variant.conditions[1].value = value_of_word(strsep(&text, ","));
	}
	variant.conditions[0] = start_condition(&text);
	for (const char *word; (word = strsep(&text, " "));) {
		variant.conditions[0].value = value_of_word(word);
		ARRAY_PUSH(base->variants, variant);
	}
}

static struct syscall_type *create_with_variants(enum tasks_abi abi, uint32_t number,
						 const struct syscall_table *table)
{
	const char *known = syscall_name(abi, number);
	char *name = known ? string_format("syscall:%s", known)
			   : string_format("syscall:syscall_%" PRId32, (int32_t)number);
	char *text = string_copy(arguments_of(abi, number)), *lines = text;
	struct syscall_type *type = create_type(name, strsep(&lines, "\n"), abi, table);

	keep(type, name);
	keep(type, text);
	while (lines)
		add_variants(type, strsep(&lines, "\n"), abi, table);
	return type;
}

const struct syscall_type *syscall_table_find(struct syscall_table *table, enum tasks_abi abi,
					      uint32_t number)
{
	struct syscall_type *type = map_get(&table->types, (uint64_t)abi << 32 | number);

	if (type)
		return type;
	if (table->types.count > TYPE_LIMIT && !syscall_name(abi, number))
		number = UINT32_MAX;

	const uint64_t key = (uint64_t)abi << 32 | number;

	if (!map_get(&table->types, key))
		map_put(&table->types, key, create_with_variants(abi, number, table));
	return map_get(&table->types, key);
}

static bool holds(struct syscall_condition condition, const __u64 *args)
{
	return (args[condition.argument] & condition.mask) == condition.value;
}

const struct syscall_type *syscall_type_for(const struct syscall_type *type, const __u64 *args)
{
	ARRAY_EACH(variant, type->variants)
		if (holds(variant->conditions[0], args) && holds(variant->conditions[1], args))
			return variant->type;
	return type;
}

static void free_one(struct syscall_type *type)
{
	ARRAY_EACH(text, type->strings)
		free(*text);
	free(type->strings.items);
	free(type->variants.items);
	free(type);
}

static void free_type(void *pointer)
{
	struct syscall_type *type = pointer;

	for (size_t i = 0; i < type->variants.count; i++)
		if (i + 1 == type->variants.count ||
		    type->variants.items[i + 1].type != type->variants.items[i].type)
			free_one(type->variants.items[i].type);
	free_one(type);
}

void syscall_table_free(struct syscall_table *table)
{
	map_free(&table->types, free_type);
}
