#include "source/calls/survey.h"

enum {
	LONGEST_INSN_BYTES = 15
};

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

struct shape survey_shape(const struct survey *survey, uint64_t address)
{
	const struct elf_range code = survey->plan->code;

	return elf_range_holds(code, address) ? survey->shapes[address - code.start]
					      : (struct shape){ 0 };
}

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

bool survey_in_linkage_table(const struct survey *survey, uint64_t address)
{
	for (size_t i = 0; i < COUNT_OF(survey->linkage_tables); i++)
		if (elf_range_holds(survey->linkage_tables[i], address))
			return true;
	return false;
}
