/* The functions that weft adds to SQL. */
#include <stdlib.h>

#include "view/sql/extensions.h"

struct gathered {
	ARRAY(double) values;
	double percent;
};

static void gather(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	struct gathered *gathered = sqlite3_aggregate_context(context, sizeof(*gathered));
	const int type = sqlite3_value_numeric_type(arguments[0]);

	if (!gathered) {
		sqlite3_result_error_nomem(context);
		return;
	}
	gathered->percent = count == 1 ? 50
			    : sqlite3_value_numeric_type(arguments[1]) <= SQLITE_FLOAT
				    ? sqlite3_value_double(arguments[1])
				    : -1;
	if (gathered->percent < 0 || gathered->percent > 100)
		sqlite3_result_error(context,
				     "the second argument of percentile must be from 0 to 100", -1);
	else if (type <= SQLITE_FLOAT)
		ARRAY_PUSH(gathered->values, sqlite3_value_double(arguments[0]));
	else if (type != SQLITE_NULL)
		sqlite3_result_error(context, "a percentile can be taken only of numbers", -1);
}

/* Moves the value of that rank to its place, with none greater before it and none less after it. */
static void select_rank(double *values, size_t count, size_t rank)
{
	uint64_t random = count;

	for (size_t first = 0, end = count; end - first > 1;) {
		random = random * 6364136223846793005U + 1442695040888963407U;

		const double pivot = values[first + (random >> 32) % (end - first)];
		size_t less = first, more = end;

		/* In three parts, since durations repeat. */
		for (size_t at = first; at < more;) {
			const double value = values[at];
			const size_t other = value < pivot ? less++ : value > pivot ? --more : at;

			values[at] = values[other];
			values[other] = value;
			at += !(value > pivot);
		}
		if (rank >= less && rank < more)
			return;
		*(rank < less ? &end : &first) = rank < less ? less : more;
	}
}

static void give_percentile(sqlite3_context *context)
{
	struct gathered *gathered = sqlite3_aggregate_context(context, 0);

	if (gathered && gathered->values.count && gathered->percent >= 0 &&
	    gathered->percent <= 100) {
		const size_t last = gathered->values.count - 1;
		const double place = gathered->percent * (double)last / 100;
		const size_t below = (size_t)place;
		double *values = gathered->values.items;

		select_rank(values, last + 1, below);
		select_rank(values + below + 1, last - below, 0);
		sqlite3_result_double(
			context, values[below] + (values[MIN(below + 1, last)] - values[below]) *
							 (place - (double)below));
	}
	if (gathered)
		free(gathered->values.items);
}

static void give_start(sqlite3_context *context, int count, sqlite3_value **arguments)
{
	const struct reading *reading = sqlite3_user_data(context);

	(void)count;
	(void)arguments;
	sqlite3_result_int64(context, (sqlite3_int64)store_reader_start_ns(reading->reader));
}

int sql_add_functions(sqlite3 *database, struct reading *reading)
{
	const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
	int result = sqlite3_create_function(database, "percentile", 2, flags, NULL, NULL, gather,
					     give_percentile);

	if (result == SQLITE_OK)
		result = sqlite3_create_function(database, "median", 1, flags, NULL, NULL, gather,
						 give_percentile);
	if (result == SQLITE_OK)
		result = sqlite3_create_function(database, "trace_start", 0, flags, reading,
						 give_start, NULL, NULL);
	return result;
}
