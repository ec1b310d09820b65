#include "source/calls/plan/survey.h"

uint64_t survey_before(const struct survey *survey, uint64_t address)
{
	for (uint64_t back = 1; back <= LONGEST_INSN_BYTES; back++)
		if (survey_shape(survey, address - back).length)
			return survey_shape(survey, address - back).length == back ? address - back
										   : 0;
	return 0;
}

bool survey_decode(const struct survey *survey, uint64_t address, struct insn *insn)
{
	return elf_range_holds(survey->plan->code, address) &&
	       insn_decode(elf_file_at(survey->file, address), address, insn);
}

struct edit survey_edit(const struct survey *survey, uint64_t address, code_unit edited)
{
	struct cursor bytes = elf_file_at(survey->file, address);

	return (struct edit){ address, (code_unit)cursor_unsigned(&bytes, sizeof(code_unit)),
			      edited };
}

bool survey_is_go(const struct survey *survey, uint64_t address)
{
	return survey->go && go_table_find(survey->go, address, &(struct go_function){ 0 });
}

bool survey_in_linkage_table(const struct survey *survey, uint64_t address)
{
	for (size_t i = 0; i < COUNT_OF(survey->linkage_tables); i++)
		if (elf_range_holds(survey->linkage_tables[i], address))
			return true;
	return false;
}
