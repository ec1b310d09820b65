#include "cli/help.h"

#include <ctype.h>

#define PURPOSE "record a program's calls, syscalls and scheduling on one timeline"

static const char *const job_titles[JOB_COUNT] = {
	[JOB_FIRST] = "Start here",
	[JOB_READ] = "Read a recording",
	[JOB_WATCH] = "Trace in other ways",
	[JOB_ANALYSE] = "Analyse any events, live or recorded",
	[JOB_PROFILERS] = "Answer one question about the kernel",
	[JOB_MACHINES] = "Trace across machines",
};

static const char *const topic_titles[TOPIC_COUNT] = {
	[TOPIC_MAIN] = "Options",
	[TOPIC_TARGET] = "What to trace, and for how long",
	[TOPIC_CHOICE] = "What to take",
	[TOPIC_FILTERS] = "Filters",
	[TOPIC_VALUES] = "Arguments and other values",
	[TOPIC_KERNEL] = "Probes and the kernel",
	[TOPIC_STACKS] = "Stacks",
	[TOPIC_OUTPUT] = "Output",
	[TOPIC_LONG_RUNS] = "Long runs and other machines",
	[TOPIC_STRACE] = "As in strace",
	[TOPIC_RARE] = "Seldom needed",
	[TOPIC_HABITS] = "Accepted for the sake of other tools' scripts",
	[TOPIC_GENERAL] = "General",
};

static void put_options(FILE *file, const struct command *command,
			void (*title)(FILE *file, const char *text),
			void (*put)(FILE *file, const struct option *option, char letter))
{
	for (enum option_topic topic = 0; topic < TOPIC_COUNT; topic++) {
		bool has_title = false;

		for (const struct option *option = option_table;
		     option < option_table + OPTION_COUNT; option++) {
			if (option->topic != topic || !command_takes(command, option))
				continue;
			if (!has_title)
				title(file, topic_titles[topic]);
			has_title = true;
			put(file, option, command_letter_of(command, option));
		}
	}
}

static void put_commands(FILE *file, void (*title)(FILE *file, const char *text),
			 void (*put)(FILE *file, const struct command *command))
{
	for (enum command_job job = 0; job < JOB_COUNT; job++) {
		title(file, job_titles[job]);
		for (const struct command *command = commands; command->name; command++)
			if (command->job == job)
				put(file, command);
	}
}

static void print_title(FILE *file, const char *text)
{
	fprintf(file, "\n%s:\n", text);
}

static void print_option(FILE *file, const struct option *option, char letter)
{
	SCOPED char *usage = string_format(
		"%c%c%c --%s%s%s", letter ? '-' : ' ', letter ? letter : ' ', letter ? ',' : ' ',
		option->name, option->value ? "=" : "", option->value ? option->value : "");

	fprintf(file, "  %-31s %s\n", usage, option->help);
}

static void print_summary(FILE *file, const struct command *command)
{
	fprintf(file, "  %-13s %s\n", command->name, command->summary);
}

static void print_examples(FILE *file, const struct command *command)
{
	print_title(file, "Examples");
	for (size_t i = 0; i < EXAMPLE_LIMIT && command->examples[i].words; i++)
		fprintf(file, "  # %s\n  weft %s%s%s\n", command->examples[i].purpose,
			command->name, command->examples[i].words[0] ? " " : "",
			command->examples[i].words);
}

void help_print(FILE *file, const struct command *command)
{
	if (command) {
		fprintf(file, "usage: weft %s [OPTION...]%s\n\n%c%s.\n", command->name,
			command->operands, toupper(command->summary[0]), command->summary + 1);
		print_examples(file, command);
		put_options(file, command, print_title, print_option);
		return;
	}
	fputs("usage: weft COMMAND [OPTION...]\n       weft [OPTION...] [--] PROGRAM "
	      "[ARGUMENT...]\n\n"
	      "Records a program's calls, syscalls and scheduling on one timeline.\n"
	      "To learn why a service is slow, run `weft why -p PID`.\n",
	      file);
	put_commands(file, print_title, print_summary);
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

static void put_title(FILE *file, const char *text)
{
	fputs(".SS ", file);
	put_roff(file, text, "\n");
}

static void put_summary(FILE *file, const struct command *command)
{
	fputs(".TP\n.BR weft\\-", file);
	put_roff(file, command->name, " (1)\n");
	put_roff(file, command->summary, "\n");
}

static void put_option(FILE *file, const struct option *option, char letter)
{
	fputs(".TP\n\\fB", file);
	if (letter)
		fprintf(file, "\\-%c\\fR, \\fB", letter);
	fputs("\\-\\-", file);
	put_roff(file, option->name, option->value ? "\\fR=\\fI" : "");
	put_roff(file, option->value ? option->value : "", "\\fR\n\\&");
	put_roff(file, option->help, "\n");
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
	put_commands(file, put_title, put_summary);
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
	put_options(file, command, put_title, put_option);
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
