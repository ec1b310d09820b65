#include "view/web/server.h"

#include <arpa/inet.h>
#include <event2/event.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <nettle/memops.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/progress.h"
#include "base/random.h"
#include "base/text.h"
#include "view/web/errands.h"
#include "view/web/page.h"

enum {
	TOKEN_BYTES = 16,
	HEADER_LIMIT_BYTES = 256 * 1024,
	HTTP_FORBIDDEN = 403
};

struct server {
	struct errands errands;
	char *token;
	/* Any user can read the browser's command line, so that gets a link that works only once.
	 */
	char *ticket;
};

static char *make_token(void)
{
	uint8_t bytes[TOKEN_BYTES];

	random_fill(bytes, sizeof(bytes));
	return text_hex(bytes, sizeof(bytes));
}

/* Returns the rest of the path; or NULL. */
static const char *after_token(const char *path, const char *token)
{
	const size_t size = token ? strlen(token) : 0;

	return token && path && strlen(path) > size + 1 && memeql_sec(path + 1, token, size) &&
			       path[size + 1] == '/'
		       ? path + size + 2
		       : NULL;
}

/* Another site may point its own name at loopback. The port differs through a tunnel. */
static bool is_from_own_page(struct evhttp_request *request)
{
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
	const char *host = evhttp_find_header(headers, "Host"),
		   *origin = evhttp_find_header(headers, "Origin"),
		   *port = host ? strchr(host, ':') : NULL;

	if (!port || !text_is_digits(port + 1) ||
	    !(text_starts_with(host, "127.0.0.1:") || text_starts_with(host, "localhost:")))
		return false;
	return !origin || (text_starts_with(origin, "http://") &&
			   strcmp(origin + strlen("http://"), host) == 0);
}

static void take_request(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const char *path = is_from_own_page(request) ? evhttp_uri_get_path(uri) : NULL,
		   *wanted = after_token(path, server->token);

	if (after_token(path, server->ticket)) {
		SCOPED char *link = string_format("/%s/", server->token);

		free(server->ticket);
		server->ticket = NULL;
		evhttp_add_header(evhttp_request_get_output_headers(request), "Location", link);
		reply_with(request, HTTP_MOVETEMP, "text/plain", "");
	} else if (!wanted) {
		reply_with(request, HTTP_FORBIDDEN, "text/plain",
			   "Use the whole link that weft view printed.\n");
	} else if (wanted[0]) {
		errands_start(&server->errands, request, wanted, evhttp_uri_get_query(uri));
	} else {
		SCOPED struct buffer page = { 0 };

		page_write(&page, NULL);
		reply_with(request, HTTP_OK, "text/html", buffer_string(&page));
	}
}

static void stop(evutil_socket_t number, short what, void *loop)
{
	(void)number;
	(void)what;
	event_base_loopbreak(loop);
}

/* The browser gets a session of its own, so that Ctrl-C does not end it. */
static void open_browser(struct server *server, unsigned port)
{
	const char *chosen = getenv("BROWSER"),
		   *program = chosen && chosen[0] ? chosen : "xdg-open";
	SCOPED char *link =
		string_format("http://127.0.0.1:%u/%s/", port, server->ticket = make_token());
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&files);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);

	const int code = posix_spawnp(NULL, program, &files, &attributes,
				      (char *[]){ (char *)program, link, NULL }, environ);

	if (code)
		notice("cannot run %s: %s (open the link in a browser yourself)", program,
		       strerror(code));
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
}

static int listen_on_loopback(struct sockaddr_in *address, struct error *error)
{
	const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && evutil_make_listen_socket_reuseable(fd) == 0 &&
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) == 0 &&
	    bind(fd, (struct sockaddr *)address, sizeof(*address)) == 0 &&
	    listen(fd, SOMAXCONN) == 0 &&
	    getsockname(fd, (struct sockaddr *)address, &(socklen_t){ sizeof(*address) }) == 0)
		return fd;

	const int result = error_system(error, errno, "cannot listen on port %u of 127.0.0.1",
					ntohs(address->sin_port));

	file_close(fd);
	return result;
}

static void serve(struct server *server, unsigned port, bool opens_browser)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct event_base *loop = server->errands.loop;
	struct event *watches[COUNT_OF(signals)];

	for (size_t i = 0; i < COUNT_OF(signals); i++)
		event_add(watches[i] = evsignal_new(loop, signals[i], stop, loop), NULL);
	progress_end();
	printf("http://127.0.0.1:%u/%s/\n", port, server->token);
	fflush(stdout);
	if (isatty(STDERR_FILENO))
		notice("press Ctrl-C to stop");
	if (opens_browser)
		open_browser(server, port);
	signal(SIGPIPE, SIG_IGN);
	event_base_dispatch(loop);
	errands_cancel(&server->errands);
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		event_free(watches[i]);
}

int server_run(struct reading *reading, const struct server_options *options, struct error *error)
{
	struct sockaddr_in address = { AF_INET, htons(options->port), { htonl(INADDR_LOOPBACK) } };
	const int fd = listen_on_loopback(&address, error);

	if (fd < 0)
		return fd;

	struct server server = { { reading, event_base_new() }, make_token() };
	struct evhttp *http = server.errands.loop ? evhttp_new(server.errands.loop) : NULL;
	const int result = http && evhttp_accept_socket(http, fd) == 0
				   ? 0
				   : error_system(error, errno, "cannot start the server");

	if (result == 0) {
		evhttp_set_allowed_methods(http, EVHTTP_REQ_GET);
		evhttp_set_max_headers_size(http, HEADER_LIMIT_BYTES);
		evhttp_set_max_body_size(http, 0);
		evhttp_set_gencb(http, take_request, &server);
		serve(&server, ntohs(address.sin_port), options->opens_browser);
	}
	if (http)
		evhttp_free(http);
	if (server.errands.loop)
		event_base_free(server.errands.loop);
	free(server.token);
	free(server.ticket);
	return result;
}
