/* `weft recv` and `weft merge` */
#include <unistd.h>

#include "cli/commands.h"
#include "remote/merge.h"
#include "remote/receiver.h"
#include "session/signals.h"

enum {
	DEFAULT_PORT = 8090,
	STEP_MS = 200
};

int remote_parse_endpoint(const struct arguments *arguments, enum option_id id,
			  struct endpoint *endpoint, struct error *error)
{
	const char *text = arguments->last[id];
	uint64_t port = DEFAULT_PORT;
	const int result = arguments_number(arguments, OPTION_PORT, id == OPTION_HOST, UINT16_MAX,
					    &port, error);

	*endpoint = (struct endpoint){ LOOPBACK, (uint16_t)port };
	if (result == 0 && text && !endpoint_parse(endpoint, text))
		return error_set(error, EINVAL,
				 "cannot use --%s '%s': it must be HOST, HOST:PORT or [IPv6]:PORT",
				 option_table[id].name, text);
	return result;
}

int command_recv(struct invocation *invocation)
{
	const char *const *given = invocation->arguments.last;
	const struct receiver_options options = { given[RECV_DIRECTORY] ? given[RECV_DIRECTORY]
									: ".",
						  given[RECV_COMMAND], given[OPTION_TOKEN_FILE] };
	struct error *error = &invocation->error;
	struct receiver *receiver = NULL;
	struct endpoint endpoint;
	int result = remote_parse_endpoint(&invocation->arguments, RECV_LISTEN, &endpoint, error);

	invocation->is_usage_error = result < 0;
	proc_allow_all_descriptors();
	signals_install();
	if (result == 0 && (result = receiver_create(&options, &receiver, error)) == 0)
		result = receiver_listen(receiver, endpoint, error);
	while (result == 0 && !signals_ask_to_stop())
		receiver_step(receiver, STEP_MS);
	signals_uninstall();
	receiver_destroy(receiver);
	return result;
}

int command_merge(struct invocation *invocation)
{
	const struct arguments *arguments = &invocation->arguments;
	const char *path = arguments->last[MERGE_OUTPUT];
	const size_t count = arguments->operands.count;

	invocation->is_usage_error = count < 2 || count > HOST_LIMIT || !path;
	if (invocation->is_usage_error)
		return error_set(&invocation->error, EINVAL,
				 "give from 2 to %d recordings, and the one to write with -o",
				 HOST_LIMIT);

	SCOPED struct reading *readings = memory_zeroed(count, sizeof(*readings));
	struct merge_input inputs[HOST_LIMIT];
	size_t opened = 0;
	int result = 0;

	for (; result == 0 && opened < count; opened++) {
		result = reading_open(invocation, arguments->operands.items[opened],
				      &readings[opened]);
		inputs[opened] =
			(struct merge_input){ readings[opened].reader, readings[opened].path };
	}
	if (result == 0)
		result = merge_recordings(inputs, count, path, &invocation->error);
	while (opened)
		reading_close(&readings[--opened]);
	if (result == 0)
		read_summarise(path);
	return result;
}
