/* The words of an answer. */
#pragma once

#include "base/buffer.h"
#include "query/labels.h"
#include "view/why/explanation.h"

/* One sentence, from the longest part down its chain of wakers and upstreams. */
void phrase_cause(struct buffer *out, const struct labels *labels,
		  const struct explanation *explanation);
/* What the time went to, such as "read on /etc/hosts". */
void phrase_subject(struct buffer *out, const struct evidence *evidence);
/* Such as "computing". */
const char *phrase_activity(const struct labels *labels, const struct evidence *evidence);
/* For a list of portions, after the name of its kind. */
void phrase_portion(struct buffer *out, const struct portion *portion);
/* Such as ", for KEYS". The portion may be NULL, and there may be nothing to say. */
void phrase_owner(struct buffer *out, const struct portion *portion);
void phrase_task(struct buffer *out, const char *name, uint32_t tid);
