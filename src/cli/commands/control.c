/* `weft control`: changes a recording while it runs. */
#include <errno.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/options/filters.h"
#include "source/calls/control/channel.h"

static int parse_request(const struct arguments *arguments, struct control_request *request,
			 struct error *error)
{
	struct function_rules trial = { 0 };
	uint64_t depth = 0;
	int result;

	ARRAY_EACH(given, arguments->given) {
		const char letter = option_table[given->id].letter;

		if (letter && strchr("FNHCT", letter)) {
			buffer_printf(&request->rules, "%c%s", letter, given->value);
			buffer_put_byte(&request->rules, 0);
		}
	}
	if ((result = filters_parse_switch(arguments, &request->switch_rule, error)) < 0 ||
	    (result = arguments_either(arguments, OPTION_MATCH, "regex", "glob", &request->is_glob,
				       error)) < 0 ||
	    (result = arguments_number(arguments, OPTION_DEPTH, 1, STEP_DEPTH_LIMIT, &depth,
				       error)) < 0 ||
	    (result = arguments_duration(arguments, OPTION_TIME_FILTER, 1, &request->shortest_ns,
					 error)) < 0)
		return result;
	request->depth = (uint32_t)depth;
	request->has_shortest = arguments->last[OPTION_TIME_FILTER];
	if (!request->switch_rule && !depth && !request->has_shortest && !request->rules.size)
		return error_set(
			error, EINVAL,
			"say what to change, such as --trace=off, -F NAME or -D 3 (see `weft "
			"control --help`)");
	result = control_request_add_rules(request, &trial, error);
	function_rules_free(&trial);
	return result;
}

int command_control(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *process =
		arguments->operand ? arguments->operand : arguments->last[CONTROL_PID];
	struct control_request request = { 0 };
	uint64_t pid = 0;
	int result =
		process && text_parse_number(process, 1, INT32_MAX, &pid)
			? parse_request(arguments, &request, &invocation->error)
			: error_set(&invocation->error, EINVAL,
				    "give the pid of one traced process, or of its recorder (to "
				    "trace a program named control, use `weft -- control`)");

	invocation->is_usage_error = result < 0;
	if (result == 0)
		result = control_ask((pid_t)pid, &request, &invocation->error);
	buffer_free(&request.rules);
	return result;
}
