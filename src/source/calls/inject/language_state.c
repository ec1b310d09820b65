#include "source/calls/inject/language_state.h"

#include "source/calls/inject/image.h"

bool language_state_write(struct library *library, const struct known_module *module, uint64_t bias,
			  const struct remote *remote, uint64_t runtime_base)
{
	const uint64_t address = STATE_AT(runtime_base, language);
	struct rt_language state = module->hooks.state, known;
	uint8_t byte;

	state.getter += bias;
	state.may_read = library->choice->filters.readings != 0;
	state.is_in_program = module->is_executable;
	if (remote_read(remote, address, &known, sizeof(known)) < 0)
		return false;
	if (!known.getter || known.getter == state.getter ||
	    remote_read(remote, known.getter, &byte, sizeof(byte)) < 0)
		return remote_write(remote, address, &state, sizeof(state)) == 0;
	/* An extension may link the interpreter's library, which never runs beside a program's own.
	 */
	if (!known.is_in_program)
		library_tell_untraced(library, remote->pid, module->plan->path,
				      "the process has another interpreter");
	return false;
}

int language_state_write_go(const struct known_module *module, const struct remote *remote,
			    uint64_t runtime_base)
{
	if (!module->plan->has_go)
		return 0;

	const struct go_layout *go = plan_go_layout(&module->runtime);
	const struct rt_go_layout layout = { go->id, go->thread, go->stack_pointer, go->thread_own,
					     go->thread_current };

	return remote_write(remote, STATE_AT(runtime_base, go), &layout, sizeof(layout));
}
