#include "view/web/asking.h"

#include <event2/http.h>
#include <event2/keyvalq_struct.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/text.h"
#include "view/web/questions.h"

enum {
	COLUMN_LIMIT = 8192,
	/* So that the timeline stays quick beside a slow query. */
	BACKGROUND_NICENESS = 10
};

#define TIME_LIMIT_NS (UINT64_C(1) << 53)

static const struct {
	const char *name;
	question_answerer *answer;
} answerers[] = {
	{ "overview", answer_overview },   { "timeline", answer_timeline },
	{ "functions", answer_functions }, { "flames", answer_flames },
	{ "durations", answer_durations }, { "instances", answer_instances },
	{ "causes", answer_causes },	   { "query", answer_query },
};

/* The decoded value of a key, for the caller to free; or NULL. */
static char *value_in(const char *query, const char *key)
{
	struct evkeyvalq pairs;

	if (evhttp_parse_query_str(query, &pairs) < 0)
		return NULL;

	const char *value = evhttp_find_header(&pairs, key);
	char *copy = value ? string_copy(value) : NULL;

	evhttp_clear_headers(&pairs);
	return copy;
}

/* A number that is not given stays 0. */
static bool parse_number(const char *query, const char *key, uint64_t base, uint64_t limit,
			 uint64_t *number)
{
	SCOPED char *text = value_in(query, key);
	const bool is_sound = !text || text_parse_number(text, 0, limit, number);

	*number += text ? base : 0;
	return is_sound;
}

static bool parse(struct question *question, const char *query, uint64_t origin_ns)
{
	SCOPED char *tids = value_in(query, "tids");
	uint64_t tid;

	for (char *rest = tids, *word; (word = strsep(&rest, ","));) {
		if (!text_parse_number(word, 0, UINT32_MAX, &tid))
			return false;
		map_put(&question->tids, tid, question);
	}
	return parse_number(query, "from", origin_ns, TIME_LIMIT_NS, &question->from_ns) &&
	       parse_number(query, "to", origin_ns, TIME_LIMIT_NS, &question->to_ns) &&
	       parse_number(query, "least", 0, TIME_LIMIT_NS, &question->least_ns) &&
	       parse_number(query, "most", 0, TIME_LIMIT_NS, &question->most_ns) &&
	       parse_number(query, "columns", 0, COLUMN_LIMIT, &question->columns);
}

int asking_answer(struct reading *reading, const char *name, const char *query, struct error *error)
{
	SCOPED char *text = value_in(query, "text");
	struct question question = { text ? text : "" };
	size_t i = 0;

	while (i < COUNT_OF(answerers) && strcmp(name, answerers[i].name) != 0)
		i++;

	const int result =
		i < COUNT_OF(answerers) &&
				parse(&question, query, reading->labels.catalog->origin_ns)
			? answerers[i].answer(reading, &question, error)
			: error_set(error, EINVAL, "weft view does not know this question");

	map_free(&question.tids, NULL);
	return result;
}

void asking_answer_and_exit(struct reading *reading, const char *name, const char *query, int fd,
			    pid_t server)
{
	struct output output = { .fd = fd };
	struct error error;

	/* The page shows what the notices would say. */
	dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	signal(SIGHUP, SIG_DFL);
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != server)
		_exit(1);
	if (strcmp(name, "timeline") != 0)
		setpriority(PRIO_PROCESS, 0,
			    MAX(getpriority(PRIO_PROCESS, 0), BACKGROUND_NICENESS));
	reading->output = &output;

	const int result = asking_answer(reading, name, query ? query : "", &error);

	if (result < 0) {
		output.text.size = 0;
		buffer_printf(&output.text, "\n%s", error.text);
	}
	_exit(output_finish(&output) < 0 || result < 0);
}
