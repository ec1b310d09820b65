#include "cli/commands.h"

int command_tui(struct invocation *invocation)
{
	return error_set(&invocation->error, ENOTSUP, "the command tui is not supported yet");
}
