#include "source/calls/survey.h"

void survey_set(struct survey *survey, enum byte_fact fact, uint64_t address, uint64_t size)
{
	const struct elf_range code = survey->plan->code;

	for (uint64_t at = address; at < address + size && elf_range_holds(code, at); at++)
		survey->bytes[fact][(at - code.start) / 64] |= UINT64_C(1)
							       << (at - code.start) % 64;
}

bool survey_any(const struct survey *survey, enum byte_fact fact, uint64_t address, uint64_t size)
{
	const struct elf_range code = survey->plan->code;

	for (uint64_t at = address; at < address + size && elf_range_holds(code, at); at++)
		if (survey->bytes[fact][(at - code.start) / 64] >> (at - code.start) % 64 & 1)
			return true;
	return false;
}

bool survey_decode(const struct survey *survey, uint64_t address, struct insn *insn)
{
	return elf_range_holds(survey->plan->code, address) &&
	       insn_decode(elf_file_at(survey->file, address), address, insn);
}

bool survey_in_linkage_table(const struct survey *survey, uint64_t address)
{
	for (size_t i = 0; i < COUNT_OF(survey->linkage_tables); i++)
		if (elf_range_holds(survey->linkage_tables[i], address))
			return true;
	return false;
}
