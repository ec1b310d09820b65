#include "view/web/errands.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "view/web/asking.h"

enum {
	ERRAND_LIMIT = 32,
	ANSWER_LIMIT_BYTES = 128 << 20
};

struct errand {
	struct errands *all;
	struct evhttp_request *request;
	struct event *on_output, *on_hangup;
	pid_t pid;
};

void reply_with(struct evhttp_request *request, int status, const char *type, const char *text)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
	SCOPED char *content_type = string_format("%s; charset=utf-8", type);

	evhttp_add_header(headers, "Content-Type", content_type);
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "Content-Security-Policy", "frame-ancestors 'none'");
	evhttp_add_header(headers, "Cross-Origin-Resource-Policy", "same-origin");
	evhttp_add_header(headers, "Referrer-Policy", "no-referrer");
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
	evhttp_send_reply(request, status, NULL, NULL);
}

/* With a `failure`, the process may still be running. */
static void finish(struct errand *errand, const char *failure)
{
	struct evbuffer *answer = evhttp_request_get_output_buffer(errand->request);
	const int fd = event_get_fd(errand->on_output);
	int status = 0;

	if (failure)
		kill(errand->pid, SIGKILL);
	waitpid(errand->pid, &status, 0);
	event_free(errand->on_output);
	event_free(errand->on_hangup);
	close(fd);
	if (!failure && WIFSIGNALED(status))
		failure = strsignal(WTERMSIG(status));
	if (failure)
		evbuffer_drain(answer, evbuffer_get_length(answer));
	reply_with(errand->request,
		   failure  ? HTTP_INTERNAL
		   : status ? HTTP_BADREQUEST
			    : HTTP_OK,
		   "text/plain", failure ? failure : "");
	free(map_remove(&errand->all->by_pid, (uint64_t)errand->pid));
}

static void take_output(evutil_socket_t fd, short what, void *context)
{
	struct errand *errand = context;
	struct evbuffer *answer = evhttp_request_get_output_buffer(errand->request);

	(void)what;
	if (evbuffer_read(answer, fd, -1) <= 0)
		finish(errand, NULL);
	else if (evbuffer_get_length(answer) > ANSWER_LIMIT_BYTES)
		finish(errand, "the answer has more than 128 MB");
}

static void take_hangup(evutil_socket_t fd, short what, void *errand)
{
	(void)fd;
	(void)what;
	finish(errand, "cancelled");
}

void errands_start(struct errands *errands, struct evhttp_request *request, const char *name,
		   const char *query)
{
	int ends[2] = { -1, -1 };
	const pid_t server = getpid(),
		    pid = errands->by_pid.count < ERRAND_LIMIT && pipe2(ends, O_CLOEXEC) == 0
				  ? fork()
				  : -1;

	if (pid == 0)
		asking_answer_and_exit(errands->reading, name, query, ends[1], server);
	file_close(ends[1]);
	if (pid < 0) {
		file_close(ends[0]);
		reply_with(request, HTTP_SERVUNAVAIL, "text/plain",
			   "too much is being asked at once");
		return;
	}

	struct errand *errand = map_ensure(&errands->by_pid, (uint64_t)pid, sizeof(*errand));
	const int client = bufferevent_getfd(
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));

	*errand = (struct errand){
		errands, request,
		event_new(errands->loop, ends[0], EV_READ | EV_PERSIST, take_output, errand),
		event_new(errands->loop, client, EV_CLOSED, take_hangup, errand), pid
	};
	event_add(errand->on_output, NULL);
	event_add(errand->on_hangup, NULL);
}

void errands_cancel(struct errands *errands)
{
	for (struct errand *errand; (errand = map_next(&errands->by_pid, &(size_t){ 0 }));)
		finish(errand, "weft view has stopped");
	map_free(&errands->by_pid, NULL);
}
