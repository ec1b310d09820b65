#include "view/why/explanation.h"

const char *const part_names[PART_COUNT] = { "cpu",  "runqueue", "disk", "network",
					     "lock", "sleep",	 "other" };

/* NOLINTNEXTLINE(misc-no-recursion) */
void evidence_free(struct evidence *evidence)
{
	free(evidence->file);
	free(evidence->peer);
	free(evidence->device);
	free(evidence->task_name);
	explanation_destroy(evidence->waker);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
void explanation_destroy(struct explanation *explanation)
{
	if (!explanation)
		return;
	ARRAY_EACH(evidence, explanation->evidence)
		evidence_free(evidence);
	free(explanation->evidence.items);
	free(explanation->calls);
	free(explanation);
}
