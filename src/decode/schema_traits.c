#include "decode/schema_traits.h"

#include "base/text.h"
#include "decode/syscall_table.h"
#include "event/labels.h"

uint32_t schema_find_traits(const struct schema *schema)
{
	static const struct schema *const built_in[] = { &schema_task_exit, &schema_task_exec,
							 &schema_major_fault };

	if (schema->class == EVENT_SYSCALL)
		return syscall_traits(schema_own_name(schema));
	if (schema->class == EVENT_COUNTER)
		return text_ends_with(schema->name, "_avg") ? TRAIT_MEAN : 0;
	for (size_t i = 0; i < COUNT_OF(built_in); i++)
		if (strcmp(schema->name, built_in[i]->name) == 0)
			return built_in[i]->traits;
	if (strcmp(schema->name, INSTANT_PREFIX "log") == 0 && schema->field_count &&
	    schema->fields[0].type == FIELD_TEXT && strcmp(schema->fields[0].name, "message") == 0)
		return TRAIT_LOG;
	return 0;
}

bool event_name_is_exit(const char *name, bool is_tracepoint)
{
	static const char *const endings[] = { "_exit",	    "_end",  "_done",
					       "_complete", "_stop", "_finish" };
	bool ends = strstr(name, "retprobe:") || strstr(name, ":sys_exit");

	for (size_t i = 0; is_tracepoint && i < COUNT_OF(endings); i++)
		ends |= text_ends_with(name, endings[i]);
	return ends;
}
