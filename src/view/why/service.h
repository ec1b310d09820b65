/*
 * For which request a server's thread worked at each time. Only its reads and writes are known, so
 * this is inferred: work follows the read of its request, and comes before the write of its reply.
 */
#pragma once

#include "query/requests.h"
#include "query/thread_waits.h"
#include "view/why/explainer.h"

/* The requests of one process, around a span of time. */
struct service {
	const struct explainer *explainer;
	struct request_list served; /* in the order in which they were read */
	struct request_list upstream;
	const struct request *
		*callers; /* by upstream request: the one that it was made for; or NULL */
	const struct request *focus; /* the one that is being explained; or NULL */
};

/* A read or a write. */
struct mark {
	uint64_t time_ns;
	const struct request *request;
	bool is_write;
};

struct shift {
	uint64_t from_ns, to_ns;
	const struct request *request; /* or NULL for none */
	bool is_unsure;		       /* it may be for the request that was read just before */
};

struct thread_service {
	ARRAY(struct mark) marks;
	struct thread_waits idle; /* its waits in a poll */
	ARRAY(struct shift) shifts;
};

/* The focus may be NULL. Its copy among the served takes its place. */
struct service service_load(const struct explainer *explainer, uint32_t pid, uint64_t from_ns,
			    uint64_t to_ns, const struct request *focus);
void service_free(struct service *service);

/* The shifts cover the span of time, in order. */
struct thread_service thread_service_load(const struct service *service,
					  const struct task_chunks *chunks, uint64_t from_ns,
					  uint64_t to_ns);
void thread_service_free(struct thread_service *thread);
