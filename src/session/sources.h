/* The sources of one session, taken together, and the filters in front of its pipeline. */
#pragma once

#include "source/source.h"

struct open_source {
	struct source_type type;
	void *state;
};

/* Fill in the context up to what the sources set. It must not move. */
struct sources {
	struct source_context context;
	struct trace_gate trace_gate;
	ARRAY(struct open_source) open;
	struct futex_watches watches;
};

/* Each does for all sources what struct source_type describes. */
int sources_open(struct sources *sources, struct error *error);
int sources_enter(struct sources *sources, const struct source_process *process,
		  struct error *error);
int sources_begin(struct sources *sources, struct error *error);
uint64_t sources_drain(struct sources *sources, uint64_t now_ns);
void sources_flush(struct sources *sources);
bool sources_are_needed(const struct sources *sources);
bool sources_are_following(const struct sources *sources);
const char *sources_give_way(struct sources *sources);
void sources_halt(struct sources *sources);
void sources_stop(struct sources *sources, bool stops_slowly, enum source_ending ending);
/* Writes how long tracing has been switched off, if it ever was. */
void sources_note_time_off(struct sources *sources, uint64_t until_ns);
void sources_close(struct sources *sources);

/* Sleeps until a source needs the recorder, `extra` changes, or the time is up. */
void sources_wait(struct sources *sources, struct futex_watch extra, uint64_t timeout_ns);
/* Whether a trigger or a count of events has ended the recording. */
bool sources_are_finished(const struct sources *sources);
