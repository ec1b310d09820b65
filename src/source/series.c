#include "source/series.h"

#include <math.h>
#include <xxhash.h>

void series_put(struct series_writer *series, struct series_owner owner, uint64_t time_ns,
		struct series_point point)
{
	const uint64_t key = XXH3_64bits(point.name, strlen(point.name));
	const struct schema *schema = map_get(&series->schemas, key);

	if (!schema) {
		struct schema named = schema_counter;
		SCOPED char *name = string_format("%s:%s", series->source, point.name);

		named.name = name;
		map_put(&series->schemas, key,
			(void *)(schema = pipeline_keep_schema(series->pipeline, &named)));
	}

	const long double thousandths =
		fmaxl(fminl(roundl((long double)point.value * 1000), INT64_MAX), -INT64_MAX);

	if (isnan(point.value))
		return;

	pipeline_event(series->pipeline, &(struct event){ schema,
							  time_ns,
							  0,
							  owner.tid,
							  EVENT_NO_CPU,
							  0,
							  { { (uint64_t)(int64_t)thousandths },
							    value_of_text(point.unit),
							    value_of_text(owner.scope),
							    value_of_text(owner.group),
							    { owner.instance },
							    value_of_text(point.kind) } });
}

void series_free(struct series_writer *series)
{
	map_free(&series->schemas, NULL);
}
