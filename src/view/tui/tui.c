/* Each window reads the recording when it is first shown, in the same way as its command. */
#include "view/tui/tui.h"

#include <inttypes.h>

#include "base/text.h"
#include "view/tui/dialogs.h"
#include "view/tui/editor.h"
#include "view/tui/graph_window.h"
#include "view/tui/info_window.h"
#include "view/tui/report_window.h"
#include "view/tui/task_window.h"

struct tui {
	struct screen *screen;
	struct reading *reading;
	struct window *current;	      /* or NULL, while the first is read */
	struct graph_model all, part; /* of the tasks */
	struct graph_setting graphs;
	uint32_t function_name; /* in its window */
	struct graph_window whole, function;
	struct report_window report;
	struct info_window info;
	struct task_window menu;
	struct buffer wanted; /* by the search; or empty */
	size_t match_count;
	struct error message; /* for the status line, until the next key; or empty */
	bool shows_position;
};

static const struct function *function_at_cursor(const struct window *window)
{
	const uint32_t name = window_name(window);

	return name == WINDOW_NO_NAME ? NULL : window->names->groups.items[name].function;
}

static bool shows_graph(const struct tui *tui)
{
	return tui->current == &tui->whole.window || tui->current == &tui->function.window;
}

static void put_status(struct tui *tui, struct buffer *text)
{
	const struct window *window = tui->current;
	const struct function *function = function_at_cursor(window);

	buffer_printf(text, "weft %s", window->type->name);
	if (shows_graph(tui) && (tui->all.roots.count > 1 || tui->menu.chosen->tasks))
		buffer_printf(text, " of %s", tui->menu.chosen->text);
	buffer_put_text(text, ": ");
	if (tui->shows_position)
		buffer_printf(text, "row %zu of %zu, top %zu, column %zu", window->cursor + 1,
			      window->rows.count, window->top + 1, window->shift + 1);
	else if (tui->wanted.size)
		buffer_printf(text, "%zu %s for \"%s\" (< and > move, Esc ends)", tui->match_count,
			      tui->match_count == 1 ? "match" : "matches",
			      buffer_string(&tui->wanted));
	else if (function && function->file[0])
		buffer_printf(text, "%s [line:%" PRIu32 "]", function->file, function->line);
	else
		buffer_printf(text, "%s (h for help)", tui->reading->path);
}

static void draw(void *context)
{
	struct tui *tui = context;
	struct window *window = tui->current;
	const size_t width = screen_width(tui->screen), row = screen_height(tui->screen) - 1;
	const bool has_losses =
		tui->reading->losses.totals.count || !store_reader_is_whole(tui->reading->reader);
	SCOPED struct buffer status = { 0 };
	SCOPED char *corner = string_format("%s %3zu%%", has_losses ? "  LOSSES (I)" : "",
					    100 * window->cursor / MAX(window->rows.count - 1, 1));

	window_draw(window, tui->screen, buffer_string(&tui->wanted));
	put_status(tui, &status);

	SCOPED char *safe =
		text_escaped(tui->message.text[0] ? tui->message.text : buffer_string(&status));

	screen_put(tui->screen, (struct screen_place){ row, 0, width, 0, STYLE_BAR }, safe);
	if (!tui->message.text[0])
		screen_put(tui->screen,
			   (struct screen_place){ row, width - MIN(width, strlen(corner)), width, 0,
						  STYLE_BAR },
			   corner);
}

/* The first window counts the losses. The others read through a copy, so as not to add to them. */
static struct reading *begin_reading(struct tui *tui, struct reading *copy)
{
	if (!tui->current)
		return tui->reading;
	screen_put(
		tui->screen,
		(struct screen_place){ screen_height(tui->screen) - 1, 0, SIZE_MAX, 0, STYLE_BAR },
		"Reading the recording...");
	screen_show(tui->screen);
	copy->losses = (struct loss_totals){ 0 };
	return copy;
}

static void end_reading(struct tui *tui, struct reading *reading)
{
	if (reading != tui->reading)
		loss_totals_free(&reading->losses);
}

static void read_graph(struct tui *tui)
{
	if (graph_model_is_read(tui->graphs.model, &tui->graphs.options.fields))
		return;

	struct reading copy = *tui->reading, *reading = begin_reading(tui, &copy);

	graph_model_read(tui->graphs.model, reading, &tui->graphs.options.fields);
	end_reading(tui, reading);
}

static struct window *menu(struct tui *tui)
{
	if (!tui->menu.window.type) {
		read_graph(tui);
		task_window_open(&tui->menu, tui->screen, tui->reading, &tui->all);
	}
	return &tui->menu.window;
}

static struct window *whole_graph(struct tui *tui)
{
	menu(tui);
	read_graph(tui);
	if (!tui->whole.window.type)
		graph_window_open(&tui->whole, tui->screen, &tui->graphs, tui->menu.chosen->root);
	return &tui->whole.window;
}

/* The caller then shows a graph, since this may close the one on the screen. */
static void choose_graph(struct tui *tui, const struct task_choice *choice)
{
	if (choice == tui->menu.chosen)
		return;
	graph_window_close(&tui->whole);
	graph_window_close(&tui->function);
	graph_model_free(&tui->part);
	tui->part = (struct graph_model){ choice->tasks, choice->task_count };
	tui->graphs.model = choice->tasks ? &tui->part : &tui->all;
	tui->menu.chosen = choice;
}

static struct window *report(struct tui *tui)
{
	if (tui->report.window.type)
		return &tui->report.window;

	struct reading copy = *tui->reading, *reading = begin_reading(tui, &copy);

	report_window_open(&tui->report, tui->screen, reading);
	end_reading(tui, reading);
	return &tui->report.window;
}

static struct window *info(struct tui *tui)
{
	if (tui->info.window.type)
		return &tui->info.window;

	struct reading copy = *tui->reading, *reading = begin_reading(tui, &copy);
	const int result = info_window_open(&tui->info, tui->screen, reading, &tui->message);

	end_reading(tui, reading);
	return result < 0 ? tui->current : &tui->info.window;
}

static void show(struct tui *tui, struct window *window)
{
	tui->current = window;
	tui->match_count = window_count_matches(window, buffer_string(&tui->wanted));
}

/* From the report, the function may be another program's. */
static void show_function(struct tui *tui, uint32_t name)
{
	menu(tui);
	read_graph(tui);

	uint32_t root = tui->menu.chosen->root;
	SCOPED const struct node_list calls = graph_model_calls(tui->graphs.model, name, &root);

	if (!calls.count) {
		error_set(&tui->message, ENOENT, "the call graph of %s has no such call",
			  tui->menu.chosen->text);
		return;
	}
	ARRAY_EACH(choice, tui->menu.choices)
		if (root != tui->menu.chosen->root && choice->root == root)
			choose_graph(tui, choice);
	graph_window_open_function(&tui->function, tui->screen, &tui->graphs, calls);
	tui->function_name = name;
	show(tui, &tui->function.window);
}

static void show_in_report(struct tui *tui, uint32_t name)
{
	show(tui, report(tui));
	if (name != WINDOW_NO_NAME && !report_window_go_to_name(&tui->report, name))
		error_set(&tui->message, ENOENT, "the report has no row for that function");
}

/* In these two, a new column may need figures that were not worked out. */
static void choose_graph_fields(struct tui *tui, const struct backdrop *backdrop)
{
	struct column_list *fields = &tui->graphs.options.fields;

	if (!dialog_fields(backdrop, graph_field_names, fields) ||
	    graph_model_is_read(tui->graphs.model, fields))
		return;
	read_graph(tui);
	if (tui->current == &tui->function.window)
		show_function(tui, tui->function_name);
}

static void choose_report_fields(struct tui *tui, const struct backdrop *backdrop)
{
	struct report_options *options = &tui->report.options;
	const uint32_t name = window_name(tui->current);

	if (!dialog_fields(backdrop, report_field_names, &options->fields))
		return;
	if (options->fields.count &&
	    !memchr(options->fields.items, options->keys.items[0], options->fields.count))
		options->keys = (struct column_list){ { options->fields.items[0] }, 1 };
	report_window_close(&tui->report);
	show_in_report(tui, name);
}

/* Returns the key that the choice stands for. */
static int choose_from_menu(struct tui *tui)
{
	const struct task_choice *choice = &tui->menu.choices.items[window_item(tui->current)];

	if (choice->key == 'G')
		choose_graph(tui, choice);
	return choice->key;
}

/* Returns false to quit. */
static bool take_key(struct tui *tui, int key)
{
	const struct backdrop backdrop = { tui->screen, draw, tui };

	if (key != PRESS_NOTHING)
		tui->message.text[0] = 0;
	switch (key == PRESS_ENTER && tui->current == &tui->menu.window ? choose_from_menu(tui)
									: key) {
	case 'q':
	case PRESS_HANG_UP:
		return false;
	case 'G':
		show(tui, whole_graph(tui));
		break;
	case 'R':
		if (tui->current != report(tui))
			window_take_key(report(tui), PRESS_HOME);
		show(tui, report(tui));
		break;
	case 'I':
		show(tui, info(tui));
		break;
	case 'S':
		show(tui, menu(tui));
		break;
	case 'g':
		if (window_name(tui->current) != WINDOW_NO_NAME)
			show_function(tui, window_name(tui->current));
		break;
	case 'r':
		show_in_report(tui, window_name(tui->current));
		break;
	case 'f':
		if (shows_graph(tui))
			choose_graph_fields(tui, &backdrop);
		else if (tui->current == &tui->report.window)
			choose_report_fields(tui, &backdrop);
		break;
	case '/':
		if (dialog_search(&backdrop, &tui->wanted))
			window_find(tui->current, buffer_string(&tui->wanted), 0);
		show(tui, tui->current);
		break;
	case '>':
	case 'N':
	case '<':
	case 'P':
		window_find(tui->current, buffer_string(&tui->wanted),
			    key == '>' || key == 'N' ? 1 : -1);
		break;
	case PRESS_ESCAPE:
		tui->wanted.size = 0;
		break;
	case 'O':
		editor_open(tui->screen, function_at_cursor(tui->current), &tui->message);
		break;
	case 'v':
		tui->shows_position = !tui->shows_position;
		break;
	case 'h':
	case '?':
		dialog_help(&backdrop);
		break;
	default:
		window_take_key(tui->current, key);
	}
	return true;
}

int tui_run(struct screen *screen, struct reading *reading, const struct tui_options *options,
	    struct error *error)
{
	struct tui tui = {
		.screen = screen,
		.reading = reading,
		.graphs = { &tui.all, &reading->labels, options->graph, options->has_color },
		.report = { .options = options->report,
			    .labels = &reading->labels,
			    .has_color = options->has_color },
	};

	show(&tui, options->starts_at_report ? report(&tui) : menu(&tui));
	if (tui.all.roots.count == 1)
		show(&tui, whole_graph(&tui));

	const int result = screen_enter(screen, error);

	for (bool goes_on = result == 0; goes_on; goes_on = take_key(&tui, screen_key(screen))) {
		draw(&tui);
		screen_show(screen);
	}
	screen_leave(screen);
	graph_window_close(&tui.whole);
	graph_window_close(&tui.function);
	graph_model_free(&tui.all);
	graph_model_free(&tui.part);
	report_window_close(&tui.report);
	info_window_close(&tui.info);
	task_window_close(&tui.menu);
	buffer_free(&tui.wanted);
	return result;
}
