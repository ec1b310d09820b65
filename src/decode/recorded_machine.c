#include "decode/recorded_machine.h"

#include "arch/machine.h"
#include "base/text.h"

const char *recorded_machine(const struct catalog *catalog)
{
	const char *machine = catalog_property(catalog, "kernel.machine");

	if (machine)
		return machine;
	if (catalog_property(catalog, "weft.version"))
		return UNSTATED_MACHINE;
	return MACHINE_UNAME;
}

const char *recorded_machine_of(const struct field *field)
{
	if (text_starts_with(field->format, SYSCALL_NUMBER_FORMAT))
		return field->format + strlen(SYSCALL_NUMBER_FORMAT);
	return strcmp(field->name, "id") == 0 ? UNSTATED_MACHINE : NULL;
}
