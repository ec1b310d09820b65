#include "cli/help.h"

#include <ctype.h>

#define PURPOSE "record a program's calls, syscalls and scheduling on one timeline"

static void print_options(FILE *file, const struct command *command)
{
	for (const struct option *option = option_table; option < option_table + OPTION_COUNT;
	     option++) {
		if (!command_takes(command, option))
			continue;

		const char letter = command_letter_of(command, option);
		SCOPED char *usage =
			string_format("%c%c%c --%s%s%s", letter ? '-' : ' ', letter ? letter : ' ',
				      letter ? ',' : ' ', option->name, option->value ? "=" : "",
				      option->value ? option->value : "");

		fprintf(file, "  %-31s %s\n", usage, option->help);
	}
}

static void print_examples(FILE *file, const struct command *command)
{
	fputs("\nExamples:\n", file);
	for (size_t i = 0; i < EXAMPLE_LIMIT && command->examples[i].words; i++)
		fprintf(file, "  # %s\n  weft %s%s%s\n", command->examples[i].purpose,
			command->name, command->examples[i].words[0] ? " " : "",
			command->examples[i].words);
}

void help_print(FILE *file, const struct command *command)
{
	if (command) {
		fprintf(file, "usage: weft %s [OPTION...]%s\n\n%c%s.\n\n", command->name,
			command->operands, toupper(command->summary[0]), command->summary + 1);
		print_options(file, command);
		print_examples(file, command);
		return;
	}
	fputs("usage: weft COMMAND [OPTION...]\n       weft [OPTION...] [--] PROGRAM "
	      "[ARGUMENT...]\n\n"
	      "Records a program's calls, syscalls and scheduling on one timeline.\n\n",
	      file);
	for (command = commands; command->name; command++)
		fprintf(file, "  %-13s %s\n", command->name, command->summary);
	fputs("\n`weft COMMAND --help` lists a command's options, with examples.\n", file);
}

/* Each text is followed by markup, which is printed as it is. */
static void put_roff(FILE *file, const char *text, const char *markup)
{
	for (; *text; text++)
		if (strchr("-'`^~", *text))
			fputs(*text == '-'    ? "\\-"
			      : *text == '\'' ? "\\(aq"
			      : *text == '`'  ? "\\(ga"
			      : *text == '^'  ? "\\(ha"
					      : "\\(ti",
			      file);
		else
			fputc(*text, file);
	fputs(markup, file);
}

static void put_overview(FILE *file)
{
	fputs("weft \\- " PURPOSE "\n"
	      ".SH SYNOPSIS\n.B weft\n.I COMMAND\n[OPTION...]\n.br\n.B weft\n[OPTION...] [\\-\\-]\n"
	      ".I PROGRAM\n[ARGUMENT...]\n"
	      ".SH DESCRIPTION\nweft traces programs that were never rebuilt, and explains why a "
	      "call "
	      "was slow.\nWith no command, it records a program and then replays it.\n"
	      "The commands and options follow\n.BR uftrace (1),\nand those of trace follow\n"
	      ".BR perf\\-trace (1).\n.SH COMMANDS\n",
	      file);
	for (const struct command *command = commands; command->name; command++) {
		fputs(".TP\n.BR weft\\-", file);
		put_roff(file, command->name, " (1)\n");
		put_roff(file, command->summary, "\n");
	}
	fputs(".SH EXIT STATUS\nA command that runs a program ends as the program did.\nOtherwise "
	      "a "
	      "failure gives 1, and a mistake in the options gives 2.\n.SH SEE ALSO\n",
	      file);
}

static void put_command(FILE *file, const struct command *command)
{
	fputs("weft\\-", file);
	put_roff(file, command->name, " \\- ");
	put_roff(file, command->summary, "\n.SH SYNOPSIS\n.B weft ");
	put_roff(file, command->name, "\n[OPTION...]");
	put_roff(file, command->operands, "\n.SH OPTIONS\n");
	for (const struct option *option = option_table; option < option_table + OPTION_COUNT;
	     option++) {
		if (!command_takes(command, option))
			continue;
		fputs(".TP\n\\fB", file);
		if (command_letter_of(command, option))
			fprintf(file, "\\-%c\\fR, \\fB", option->letter);
		fputs("\\-\\-", file);
		put_roff(file, option->name, option->value ? "\\fR=\\fI" : "");
		put_roff(file, option->value ? option->value : "", "\\fR\n\\&");
		put_roff(file, option->help, "\n");
	}
	fputs(".SH EXAMPLES\n", file);
	for (size_t i = 0; i < EXAMPLE_LIMIT && command->examples[i].words; i++) {
		fputs(".TP\n\\fBweft ", file);
		put_roff(file, command->name, " ");
		put_roff(file, command->examples[i].words, "\\fR\n\\&");
		put_roff(file, command->examples[i].purpose, "\n");
	}
	fputs(".SH SEE ALSO\n.BR weft (1).\n", file);
}

void help_print_manual(FILE *file, const struct command *command)
{
	fputs(command ? ".TH WEFT-" : ".TH WEFT", file);
	for (const char *at = command ? command->name : ""; *at; at++)
		fputc(toupper(*at), file);
	fputs(" 1 \"\" \"weft " WEFT_VERSION "\"\n.nh\n.ad l\n.SH NAME\n", file);
	if (command)
		put_command(file, command);
	else
		put_overview(file);
	fputs("The manual is in\n.IR " WEFT_DOCUMENTS " .\n", file);
}
