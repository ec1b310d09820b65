#include "cli/commands.h"

int command_control(struct invocation *invocation)
{
	return error_set(&invocation->error, ENOTSUP, "the command control is not supported yet");
}
