#include <curses.h>
#include <poll.h>
#include <string.h>

#include "common/cleanup.h"
#include "common/text.h"
#include "report/commands/commands.h"
#include "report/text/line.h"
#include "report/top/screens.h"

#define REFRESH_MS 500
#define KEY_ESCAPE 27

static const char help[] =
        "Usage: agentjail top\n"
        "Shows the live runs. \"a\" answers the first refusal that waits in the chosen one.\n"
        "Enter opens a run; there, \"a\" asks about the selected host.\n"
        "For a plain stream, use agentjail report --follow.\n";

static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };

struct top {
	struct watch watch;
	size_t selected_run;
	/* The run that is shown alone, or NULL. */
	struct watched *open;
	/* In run->hosts, so that the selection stays with a host while the agent reorders them. */
	uint32_t selected_host;
	/* The host or path that waits for an answer, its run's id, and for a path the flag of its rule. */
	char *asked, *asked_run, *asked_flag;
	/* A line that replaces the list of keys until the next key. */
	char *message;
	bool is_done;
};

static attr_t attributes_of(enum style style)
{
	switch (style) {
	case STYLE_FAINT:
	case STYLE_ASIDE:
		return A_DIM;
	case STYLE_STRONG:
	case STYLE_ACTOR:
		return A_BOLD;
	case STYLE_BAD:
		return A_BOLD | COLOR_PAIR(STYLE_BAD);
	default:
		return COLOR_PAIR(style);
	}
}

static void draw_line(int row, const char *line, bool is_selected)
{
	size_t room = (size_t)COLS;

	move(row, 0);
	for (struct span span; span_next(&line, &span);) {
		size_t length = text_fit(span.text, span.length, &room);

		attrset((int)(is_selected ? A_REVERSE : attributes_of(span.style)));
		addnstr(span.text, (int)length);
		if (length < span.length)
			return;
	}
	while (is_selected && room-- > 0)
		addch(' ');
}

static size_t selected_host_place(const struct top *top)
{
	for (size_t i = 0; i < top->open->summary.host_count; i++)
		if (top->open->summary.hosts[i].host == top->selected_host)
			return i;
	return 0;
}

static void draw(struct top *top)
{
	struct screen screen = { .height = LINES > 1 ? (size_t)LINES - 1 : 1, .width = (size_t)COLS };
	AUTO_FREE char *keys =
	        said(STYLE_FAINT, top->open ? "↑↓ choose a host   a allow it   ← back   q quit"
	                                    : "↑↓ choose a run   Enter open it   a answer it   q quit");

	if (top->open && top->open->summary.host_count)
		top->selected_host = top->open->summary.hosts[selected_host_place(top)].host;
	if (top->selected_run >= top->watch.count)
		top->selected_run = top->watch.count - (top->watch.count > 0);
	if (top->open)
		screen_of_run(&screen, top->open, selected_host_place(top));
	else
		screen_of_runs(&screen, &top->watch, top->selected_run);
	erase();
	for (size_t i = 0; i < screen.lines.count && i < screen.height; i++)
		draw_line((int)i, screen.lines.items[i], i > 0 && i == screen.selected_line);
	draw_line(LINES - 1, top->message ?: keys, false);
	refresh();
	strings_free(&screen.lines);
}

static void tell(struct top *top, enum style style, const char *before, const char *text, const char *after)
{
	struct buffer line = NEW_LINE;
	size_t ours = strlen(before) + strlen(after);

	line_say(&line, style, "%s", before);
	/* Cut in the middle: a long name must not push its domain, or the question, off the screen. */
	line_quote(&line, STYLE_ACTOR, text, (size_t)COLS > ours + 20 ? (size_t)COLS - ours - 2 : 20);
	line_say(&line, style, "%s", after);
	free(top->message);
	top->message = line_take(&line);
}

static void ask_about(struct top *top, const struct watched *watched, const struct question *question,
                      const char *host)
{
	top->asked = must_strdup(question ? question->subject : host);
	top->asked_run = must_strdup(watched->run.id);
	if (!question || question->is_host) {
		tell(top, STYLE_WARNING, "Allow ", top->asked,
		     " for the rest of this run? y/n, or a: always here");
		return;
	}
	top->asked_flag = must_strndup(question->hint, strcspn(question->hint, " "));
	AUTO_FREE char *before = must_format("Let later runs here %s ", question_verb(question));
	tell(top, STYLE_WARNING, before, top->asked, "? y/n");
}

static void ask_first_question(struct top *top)
{
	const struct watched *watched = top->watch.runs[top->selected_run];
	const struct question *question = watched_question(watched, NULL);

	if (question)
		ask_about(top, watched, question, NULL);
	else
		tell(top, STYLE_PLAIN, "No refusal of this run waits for an answer.", "", "");
}

static void ask_to_allow(struct top *top)
{
	const struct host_summary *host = &top->open->summary.hosts[selected_host_place(top)];

	if (top->open->summary.host_count == 0)
		return;
	const char *name = names_text(&top->open->run.hosts, host->host);
	const struct question *question = watched_question(top->open, name);
	if (!question && (!host->refused || host->was_widened))
		tell(top, STYLE_PLAIN, "", name, " is not being refused.");
	else if (!host_is_allowable(name))
		tell(top, STYLE_WARNING, "", name, " is not a plain name or address.");
	else
		ask_about(top, top->open, question, name);
}

/* The list of runs may have changed since the question was asked. */
static void take_answer(struct top *top, int key)
{
	AUTO_FREE char *subject = take_pointer(&top->asked), *flag = take_pointer(&top->asked_flag),
	               *id = take_pointer(&top->asked_run);
	const char *option = key == 'n' ? "--dismiss" : key == 'a' || flag ? "--save" : NULL;
	struct error error = { "the run has ended" };
	int r = -ESRCH;

	if (key != 'y' && key != 'a' && key != 'n')
		return;
	for (size_t i = 0; i < top->watch.count; i++)
		if (text_equals(top->watch.runs[i]->run.id, id))
			r = watched_allow(top->watch.runs[i], option, flag, subject, &error);
	if (r < 0)
		tell(top, STYLE_BAD, "Not allowed: ", error.text, "");
	else if (key != 'n')
		tell(top, STYLE_PLAIN, flag ? "Saved " : "Allowed ", subject,
		     option && !flag ? ", and saved it." : ".");
}

static void move_selection(struct top *top, bool down)
{
	size_t count = top->open ? top->open->summary.host_count : top->watch.count;
	size_t place = top->open ? selected_host_place(top) : top->selected_run;

	if (down ? place + 1 >= count : place == 0)
		return;
	place = down ? place + 1 : place - 1;
	if (top->open)
		top->selected_host = top->open->summary.hosts[place].host;
	else
		top->selected_run = place;
}

static void open_selected_run(struct top *top)
{
	top->open = top->watch.runs[top->selected_run];
	top->selected_host = 0;
	for (uint32_t i = top->open->summary.host_count; i-- > 0;)
		if (top->open->summary.hosts[i].refused &&
		    top->open->summary.hosts[i].severity > SEVERITY_ROUTINE)
			top->selected_host = top->open->summary.hosts[i].host;
}

static void take_key(struct top *top, int key)
{
	free(take_pointer(&top->message));
	if (top->asked)
		take_answer(top, key);
	else if (key == 'q')
		top->is_done = true;
	else if (key == KEY_UP || key == 'k' || key == KEY_DOWN || key == 'j')
		move_selection(top, key == KEY_DOWN || key == 'j');
	else if (key == KEY_LEFT || key == KEY_ESCAPE || key == KEY_BACKSPACE || key == 'h')
		top->open = NULL;
	else if (top->open && key == 'a')
		ask_to_allow(top);
	else if (top->watch.count && key == 'a')
		ask_first_question(top);
	else if (!top->open && top->watch.count &&
	         (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'l'))
		open_selected_run(top);
}

static void set_up_terminal(void)
{
	const char *no_colour = getenv("NO_COLOR");

	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	set_escdelay(50);
	timeout(REFRESH_MS);
	if (!has_colors() || (no_colour && *no_colour))
		return;
	start_color();
	use_default_colors();
	init_pair(STYLE_BAD, COLOR_RED, -1);
	init_pair(STYLE_WARNING, COLOR_YELLOW, -1);
	init_pair(STYLE_DATA, COLOR_CYAN, -1);
}

/* With its terminal gone and SIGHUP ignored, getch() would fail at once, for ever. */
static bool has_hung_up(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return poll(&input, 1, 0) > 0;
}

int command_top(int argc, char **argv, struct error *error)
{
	static const struct syntax syntax = { help, ":h", options, NULL };
	struct top top = { 0 };
	int r = parse_options(argc, argv, &syntax, NULL, error);

	if (r < 0 || optind < argc)
		return r < 0 ? r : FAIL(error, EINVAL, "top takes no run: it shows all that are live");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return FAIL(error, ENOTTY,
		            "top needs a terminal: agentjail ps and agentjail report --follow do not");
	SCREEN *terminal = newterm(NULL, stdout, stdin);
	if (!terminal)
		return FAIL(error, ENOTTY, "TERM names no terminal that is known here");
	set_up_terminal();
	while (!top.is_done && !has_hung_up() && (r = watch_refresh(&top.watch, top.open, error)) >= 0) {
		draw(&top);
		int key = getch();
		if (key != ERR && key != KEY_RESIZE)
			take_key(&top, key);
	}
	endwin();
	delscreen(terminal);
	watch_free(&top.watch);
	free(top.asked);
	free(top.asked_run);
	free(top.asked_flag);
	free(top.message);
	return r < 0 ? r : 0;
}
