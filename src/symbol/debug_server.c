/*
 * libdebuginfod blocks for up to 90 seconds on a silent server, so each request has a thread. A
 * caller waits while the server keeps sending, out of one allowance for the whole run. Requests are
 * never cancelled, because elfutils 0.188 would then cache the file as one that the server lacks.
 */
#include "symbol/debug_server.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/thread.h"
#include "event/clock.h"
#include "kernel/futex.h"
#include "kernel/proc.h"

#define SILENCE_LIMIT_NS (2 * NS_PER_S)
#define ALLOWANCE_NS (10 * NS_PER_S)
#define POLL_NS (20 * NS_PER_MS)

enum {
	RUNNING_LIMIT = 64
};

enum stage {
	STAGE_CACHE,
	STAGE_NETWORK,
	STAGE_DONE
};

struct request {
	char *build_id, *path;
	bool was_missed; /* a caller went on without it */
	/* Its thread writes the rest. The last two are valid at STAGE_DONE. */
	uint32_t stage;
	uint64_t heard_ns;
	long received_bytes;
	int result;
	char *cached_path;
	pid_t tid; /* of its thread, once that runs */
};

/* There is one for the process, as there is one DEBUGINFOD_URLS. */
static struct {
	pthread_mutex_t lock;
	ARRAY(struct request *) requests;
	uint64_t waited_ns;
	bool is_loaded, is_silent, must_not_wait, has_told_failure;
	__typeof__(debuginfod_begin) *begin;
	__typeof__(debuginfod_end) *end;
	__typeof__(debuginfod_find_debuginfo) *find;
	__typeof__(debuginfod_set_progressfn) *set_progress;
	__typeof__(debuginfod_set_user_data) *set_request;
	__typeof__(debuginfod_get_user_data) *get_request;
	__typeof__(debuginfod_get_url) *get_url;
} server = { PTHREAD_MUTEX_INITIALIZER };

static bool load_library(void)
{
	if (server.is_loaded)
		return server.begin != NULL;
	server.is_loaded = true;

	void *library = dlopen(DEBUGINFOD_SONAME, RTLD_NOW);

	if (!library) {
		notice("cannot use DEBUGINFOD_URLS: %s (install libdebuginfod1)", dlerror());
		return false;
	}
	server.begin = dlsym(library, "debuginfod_begin");
	server.end = dlsym(library, "debuginfod_end");
	server.find = dlsym(library, "debuginfod_find_debuginfo");
	server.set_progress = dlsym(library, "debuginfod_set_progressfn");
	server.set_request = dlsym(library, "debuginfod_set_user_data");
	server.get_request = dlsym(library, "debuginfod_get_user_data");
	server.get_url = dlsym(library, "debuginfod_get_url");
	return server.begin != NULL;
}

static uint32_t stage_of(const struct request *request)
{
	return __atomic_load_n(&request->stage, __ATOMIC_ACQUIRE);
}

static void set_stage(struct request *request, enum stage stage)
{
	__atomic_store_n(&request->stage, stage, __ATOMIC_RELEASE);
	futex_wake(&request->stage);
}

/* The library does not call this for a file that it has in its cache. */
static int note_progress(debuginfod_client *client, long received_bytes, long total_bytes)
{
	struct request *request = server.get_request(client);

	(void)total_bytes;
	/* Until a server has answered, the library counts its own turns instead of bytes. */
	if (server.get_url(client) && received_bytes > request->received_bytes) {
		__atomic_store_n(&request->received_bytes, received_bytes, __ATOMIC_RELAXED);
		__atomic_store_n(&request->heard_ns, clock_now_ns(), __ATOMIC_RELAXED);
	}
	set_stage(request, STAGE_NETWORK);
	return 0;
}

static void *fetch(void *context)
{
	struct request *request = context;
	debuginfod_client *client = server.begin();

	request->result = -ENOMEM;
	__atomic_store_n(&request->tid, gettid(), __ATOMIC_RELAXED);
	if (client) {
		server.set_request(client, request);
		server.set_progress(client, note_progress);
		request->result = server.find(client, (const unsigned char *)request->build_id, 0,
					      &request->cached_path);
		file_close(request->result);
		server.end(client);
	}
	set_stage(request, STAGE_DONE);
	return NULL;
}

/* Returns NULL if too many are under way. */
static struct request *request_for(const char *build_id, const char *path)
{
	size_t running = 0;
	pthread_t thread;

	ARRAY_EACH(known, server.requests) {
		if (strcmp((*known)->build_id, build_id) == 0)
			return *known;
		running += stage_of(*known) != STAGE_DONE;
	}
	if (running >= RUNNING_LIMIT)
		return NULL;

	struct request *request = memory_zeroed(1, sizeof(*request));

	*request = (struct request){ string_copy(build_id), string_copy(path),
				     .heard_ns = clock_now_ns() };
	ARRAY_PUSH(server.requests, request);

	const int result = thread_start(&thread, fetch, request);

	if (result < 0) {
		request->result = result;
		request->stage = STAGE_DONE;
	} else {
		pthread_detach(thread);
	}
	return request;
}

/* Returns whether it is done. The look in the cache is always waited for. */
/* elfutils 0.192 reports no progress until a server has answered. The cache never makes it sleep.
 */
static void note_sleep(struct request *request)
{
	const pid_t tid = __atomic_load_n(&request->tid, __ATOMIC_RELAXED);
	struct proc_stat stat;

	if (tid && proc_stat_read(tid, &stat) == 0 && stat.state == 'S')
		__atomic_compare_exchange_n(&request->stage, &(uint32_t){ STAGE_CACHE },
					    STAGE_NETWORK, false, __ATOMIC_RELAXED,
					    __ATOMIC_RELAXED);
}

static bool wait_for(struct request *request, bool waits_for_network)
{
	for (uint32_t stage; (stage = stage_of(request)) != STAGE_DONE;) {
		const uint64_t heard_ns = __atomic_load_n(&request->heard_ns, __ATOMIC_RELAXED),
			       now_ns = clock_now_ns();

		if (now_ns - heard_ns > SILENCE_LIMIT_NS) {
			server.is_silent = true;
			return false;
		}
		if (stage == STAGE_NETWORK &&
		    (!waits_for_network || server.waited_ns > ALLOWANCE_NS))
			return false;
		futex_wait_any(&(struct futex_watch){ &request->stage, stage }, 1, POLL_NS);
		server.waited_ns += stage == STAGE_NETWORK ? clock_now_ns() - now_ns : 0;
		note_sleep(request);
	}
	return true;
}

static int take_answer(struct request *request, const char *path)
{
	const bool is_done =
		request && wait_for(request, !server.must_not_wait && !server.is_silent);
	const int result = is_done ? request->result : request ? 0 : -EBUSY;

	if (is_done && result >= 0)
		return open(request->cached_path, O_RDONLY | O_CLOEXEC);
	if (request && !is_done)
		request->was_missed = true;
	if (result < 0 && result != -ENOENT && !server.has_told_failure) {
		server.has_told_failure = true;
		notice("cannot fetch debug information for %s from DEBUGINFOD_URLS: %s", path,
		       strerror(-result));
	}
	return -1;
}

bool debug_server_is_named(void)
{
	const char *urls = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);

	return urls && urls[strspn(urls, " ")];
}

int debug_server_find(const char *build_id, const char *path)
{
	if (!debug_server_is_named() || !build_id[0])
		return -1;
	pthread_mutex_lock(&server.lock);

	const int fd = load_library() ? take_answer(request_for(build_id, path), path) : -1;

	pthread_mutex_unlock(&server.lock);
	return fd;
}

void debug_server_stop_waiting(void)
{
	server.must_not_wait = true;
}

static void tell_missed(const struct request *first, size_t count, bool have_arrived)
{
	SCOPED char *more = count > 1 ? string_format(" and %zu more", count - 1) : string_copy("");

	if (count && have_arrived)
		notice("the debug information for %s%s came from debuginfod too late for this run "
		       "(it is in the cache for the next)",
		       first->path, more);
	else if (count)
		notice("debuginfod did not send the debug information for %s%s in time (fetch it "
		       "first with `debuginfod-find debuginfo %s`, or unset DEBUGINFOD_URLS)",
		       first->path, more, first->build_id);
}

bool debug_server_finish(void)
{
	const struct request *firsts[2] = { 0 };
	size_t counts[2] = { 0 };
	bool are_done = true;

	ARRAY_EACH(known, server.requests) {
		struct request *request = *known;
		const bool is_arriving =
			__atomic_load_n(&request->received_bytes, __ATOMIC_RELAXED) > 0;
		const bool is_done = wait_for(request, is_arriving || !server.is_silent),
			   has_arrived = is_done && request->result >= 0;

		are_done &= is_done;
		if (request->was_missed && !(is_done && request->result == -ENOENT) &&
		    counts[has_arrived]++ == 0)
			firsts[has_arrived] = request;
	}
	tell_missed(firsts[true], counts[true], true);
	tell_missed(firsts[false], counts[false], false);
	return are_done;
}
