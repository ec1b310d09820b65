/* Completions for bash and zsh. Whatever has no list of words falls back to the names of files. */
#include <ctype.h>

#include "cli/help.h"

/* Whether its value is one of a few words, as "wait|drop" is. */
static bool has_choices(const struct option *option)
{
	return option->value && strchr(option->value, '|') && !isupper(option->value[0]) &&
	       !strchr(option->value, '[');
}

static bool needs_value(const struct option *option)
{
	return option->value && option->value[0] != '[';
}

static void put_choices(const struct option *option)
{
	for (const char *at = option->value; *at; at++)
		putchar(*at == '|' ? ' ' : *at);
}

static void put_bash_command(const struct command *command)
{
	const struct option *const end = option_table + OPTION_COUNT;

	printf("\t%s)\n\t\twords='", command == commands ? "*" : command->name);
	for (const struct option *option = option_table; option < end; option++)
		if (command_takes(command, option))
			printf("--%s ", option->name);
	printf("'\n\t\tcase $previous in\n");
	for (const struct option *option = option_table; option < end; option++) {
		if (!command_takes(command, option) || !needs_value(option))
			continue;
		printf(command_letter_of(command, option) ? "\t\t--%s | -%c) values='"
							  : "\t\t--%s) values='",
		       option->name, option->letter);
		if (has_choices(option))
			put_choices(option);
		printf(" ' ;;\n");
	}
	printf("\t\tesac\n\t\t;;\n");
}

static void put_bash(void)
{
	printf("_weft() {\n"
	       "\tlocal word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} "
	       "words values=\n"
	       "\t[[ $word != = ]] || word=\n"
	       "\t[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
	       "\tcase ${COMP_WORDS[1]} in\n");
	for (const struct command *command = commands + 1; command->name; command++)
		put_bash_command(command);
	put_bash_command(commands);
	printf("\tesac\n"
	       "\tif [[ $values ]]; then\n\t\twords=$values\n"
	       "\telif ((COMP_CWORD == 1)) && [[ $word != -* ]]; then\n\t\twords='");
	for (const struct command *command = commands; command->name; command++)
		printf("%s ", command->name);
	printf("'\n\telif [[ $word != -* ]]; then\n\t\twords=\n\tfi\n"
	       "\tmapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
	       "}\ncomplete -o default -F _weft weft\n");
}

/* Inside single quotes, and inside the brackets of _arguments. */
static void put_zsh_text(const char *text)
{
	for (; *text; text++)
		if (*text == '\'')
			fputs("'\\''", stdout);
		else
			printf(strchr("[]:\\", *text) ? "\\%c" : "%c", *text);
}

static void put_zsh_option(const struct option *option, bool is_long)
{
	if (is_long)
		printf(" \\\n\t\t'*--%s%s[", option->name, needs_value(option) ? "=" : "");
	else
		printf(" \\\n\t\t'*-%c%s[", option->letter, needs_value(option) ? "+" : "");
	put_zsh_text(option->help);
	putchar(']');
	if (needs_value(option)) {
		putchar(':');
		put_zsh_text(option->value);
		fputs(has_choices(option) ? ":(" : ":_files", stdout);
	}
	if (has_choices(option)) {
		put_choices(option);
		putchar(')');
	}
	putchar('\'');
}

static void put_zsh_command(const struct command *command)
{
	printf("%s)\n\t_arguments -S", command == commands ? "*" : command->name);
	for (const struct option *option = option_table; option < option_table + OPTION_COUNT;
	     option++) {
		if (command_takes(command, option))
			put_zsh_option(option, true);
		if (command_takes(command, option) && command_letter_of(command, option))
			put_zsh_option(option, false);
	}
	printf(" \\\n\t\t'%s'\n\t;;\n",
	       strstr(command->operands, "ARGUMENT") && command->bit != FOR_COLLECT
		       ? "*::program:_normal"
		       : "*:file:_files");
}

static void put_zsh(void)
{
	printf("#compdef weft\nlocal command=$words[2]\nlocal -a known=(\n");
	for (const struct command *command = commands; command->name; command++) {
		printf("\t'%s:", command->name);
		put_zsh_text(command->summary);
		printf("'\n");
	}
	printf(")\nif ((CURRENT == 2)) && [[ $command != -* ]]; then\n"
	       "\t_describe command known || _command_names -e\n\treturn\nfi\n"
	       "if ((${known[(I)${(b)command}:*]})); then\n\tshift words\n\t((CURRENT--))\nfi\n"
	       "case $command in\n");
	for (const struct command *command = commands + 1; command->name; command++)
		put_zsh_command(command);
	put_zsh_command(commands);
	printf("esac\n");
}

int completions_print(const struct arguments *arguments, struct error *error)
{
	bool is_zsh = false;
	const int result =
		arguments_either(arguments, OPTION_COMPLETIONS, "bash", "zsh", &is_zsh, error);

	if (result == 0)
		(is_zsh ? put_zsh : put_bash)();
	return result;
}
