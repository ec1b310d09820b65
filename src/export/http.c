#include "export/http.h"

#include <curl/curl.h>
#include <dlfcn.h>

#include "base/text.h"

enum {
	CONNECT_TIMEOUT_S = 10,
	STALL_TIMEOUT_S = 120,
	ANSWER_LIMIT = 1 << 20,
	HTTP_OK = 200,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_SERVER_ERROR = 500
};

struct http {
	char *server;
	CURL *handle;
	CURL *(*create)(void);
	CURLcode (*set)(CURL *, CURLoption, ...);
	CURLcode (*perform)(CURL *);
	CURLcode (*get)(CURL *, CURLINFO, ...);
	const char *(*describe)(CURLcode);
	void (*destroy)(CURL *);
};

static size_t take_answer(const char *data, size_t one, size_t size, void *context)
{
	struct buffer *answer = context;

	(void)one;
	if (answer->size < ANSWER_LIMIT)
		buffer_put(answer, data, size);
	return size;
}

static int load(struct http *http, struct error *error)
{
	void *library = dlopen("libcurl.so.4", RTLD_NOW);

	if (!library)
		return error_set(error, ENOENT, "cannot load libcurl: %s (install libcurl4)",
				 dlerror());
	http->create = dlsym(library, "curl_easy_init");
	http->set = dlsym(library, "curl_easy_setopt");
	http->perform = dlsym(library, "curl_easy_perform");
	http->get = dlsym(library, "curl_easy_getinfo");
	http->describe = dlsym(library, "curl_easy_strerror");
	http->destroy = dlsym(library, "curl_easy_cleanup");
	http->handle = http->create();
	return http->handle ? 0 : error_set(error, ENOMEM, "cannot start libcurl");
}

int http_open(const char *url, struct http **out, struct error *error)
{
	struct http *http = *out = memory_zeroed(1, sizeof(*http));

	if (!text_starts_with(url, "http://") && !text_starts_with(url, "https://"))
		return error_set(error, EINVAL,
				 "the URL must begin with http:// or https://, as in "
				 "http://localhost:8123");

	const char *start = strchr(url, '/') + 2, *at = strrchr(start, '@'),
		   *host = at && at < start + strcspn(start, "?") ? at + 1 : start;
	const int result = load(http, error);

	http->server =
		string_format("%.*s%.*s", (int)(start - url), url, (int)strcspn(host, "/?#"), host);
	if (result < 0)
		return result;
	http->set(http->handle, CURLOPT_URL, url);
	http->set(http->handle, CURLOPT_NETRC, (long)CURL_NETRC_OPTIONAL);
	http->set(http->handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S);
	http->set(http->handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
	http->set(http->handle, CURLOPT_LOW_SPEED_TIME, (long)STALL_TIMEOUT_S);
	http->set(http->handle, CURLOPT_WRITEFUNCTION, take_answer);
	return 0;
}

const char *http_server(const struct http *http)
{
	return http->server;
}

int http_post(struct http *http, const struct buffer *body, struct buffer *answer,
	      struct error *error)
{
	struct curl_slist no_wait = { (char *)"Expect:" },
			  headers = { (char *)"Content-Type: application/octet-stream", &no_wait };
	long status = 0;

	answer->size = 0;
	http->set(http->handle, CURLOPT_HTTPHEADER, &headers);
	http->set(http->handle, CURLOPT_WRITEDATA, answer);
	http->set(http->handle, CURLOPT_POSTFIELDS, body->data);
	http->set(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);

	const CURLcode code = http->perform(http->handle);
	const char *text = buffer_string(answer);

	if (code != CURLE_OK)
		return error_set(error,
				 code == CURLE_URL_MALFORMAT ||
						 code == CURLE_PEER_FAILED_VERIFICATION
					 ? EINVAL
					 : EAGAIN,
				 "%s", http->describe(code));
	http->get(http->handle, CURLINFO_RESPONSE_CODE, &status);
	if (status == HTTP_OK)
		return 0;
	return error_set(error,
			 status >= HTTP_SERVER_ERROR || status == HTTP_TOO_MANY_REQUESTS ? EAGAIN
											 : EINVAL,
			 "HTTP %ld: %.*s", status, (int)MIN(strcspn(text, "\n"), 400), text);
}

void http_close(struct http *http)
{
	if (!http)
		return;
	if (http->handle)
		http->destroy(http->handle);
	free(http->server);
	free(http);
}
