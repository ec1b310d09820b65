#include "cli/commands.h"

int command_script(struct invocation *invocation)
{
	return error_set(&invocation->error, ENOTSUP, "the command script is not supported yet");
}
