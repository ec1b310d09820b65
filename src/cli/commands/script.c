/* `weft script`: on a recording that is there, or on one that it makes first. */
#include "cli/commands/scripting.h"

int command_script(struct invocation *invocation)
{
	const char *const *given = invocation->arguments.last;
	const char *path = NULL;
	struct script script;

	/* The script gets those words. */
	invocation->arguments.ignores_rest = false;
	invocation->is_usage_error = !given[OPTION_SCRIPT];
	if (invocation->is_usage_error)
		return error_set(&invocation->error, EINVAL,
				 "`weft script` needs a script (name a .py or .lua file with -S)");

	int result = scripting_prepare(invocation, &script, given[OPTION_RECORD]);

	if (result == 0 && given[OPTION_RECORD]) {
		path = given[OPTION_DATA] ? given[OPTION_DATA] : DEFAULT_RECORDING;
		result = record_to_file(invocation, path, true);
	}
	if (result == 0)
		result = scripting_run(invocation, &script, path, OCCASION_SCRIPT);
	script_free(&script);
	return result;
}
