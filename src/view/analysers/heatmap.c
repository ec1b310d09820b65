#include "view/analysers/heatmap.h"

#include <inttypes.h>
#include <math.h>

#include "base/duration.h"

enum {
	SHORTEST_COLUMN_SHIFT = 10,
	LEFT = 130,
	TOP = 20,
	WIDTH = 1000,
	ROW_HEIGHT = 12,
	BOTTOM = 40,
	TICKS = 5
};

/* Two rows for each power of two. */
static size_t row_of(uint64_t value)
{
	const unsigned octave = value < 4 ? 0 : 62U - (unsigned)__builtin_clzll(value);

	return 2 * octave + (value >> octave);
}

static uint64_t least_of(size_t row)
{
	return row < 4 ? row : (2 + row % 2) << (row / 2 - 1);
}

void heatmap_add(struct heatmap *heatmap, uint64_t elapsed_ns, int64_t value)
{
	for (; elapsed_ns >> SHORTEST_COLUMN_SHIFT >> heatmap->time_shift >= HEATMAP_COLUMNS;
	     heatmap->time_shift++)
		for (size_t column = 0; column < HEATMAP_COLUMNS; column++)
			for (size_t row = 0; row < HEATMAP_ROWS; row++)
				heatmap->counts[column][row] =
					column < HEATMAP_COLUMNS / 2
						? heatmap->counts[2 * column][row] +
							  heatmap->counts[2 * column + 1][row]
						: 0;
	heatmap->counts[elapsed_ns >> SHORTEST_COLUMN_SHIFT >> heatmap->time_shift]
		       [row_of((uint64_t)MAX(value, 0))]++;
}

void heatmap_draw(const struct heatmap *heatmap, struct buffer *out)
{
	const double column_s =
		(double)(UINT64_C(1) << (SHORTEST_COLUMN_SHIFT + heatmap->time_shift)) /
		(double)NS_PER_S;
	size_t low = HEATMAP_ROWS, high = 0, columns = 1;
	uint64_t most = 1;

	for (size_t i = 0; i < (size_t)HEATMAP_COLUMNS * HEATMAP_ROWS; i++) {
		const size_t column = i / HEATMAP_ROWS, row = i % HEATMAP_ROWS;

		if (!heatmap->counts[column][row])
			continue;
		low = MIN(low, row);
		high = MAX(high, row);
		columns = column + 1;
		most = MAX(most, heatmap->counts[column][row]);
	}
	low = MIN(low, high);

	const size_t base = TOP + (high - low + 1) * ROW_HEIGHT;
	const double width = (double)WIDTH / (double)columns;

	buffer_printf(out,
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		      "font-family=\"sans-serif\" font-size=\"11\" style=\"background:white\">\n",
		      LEFT + WIDTH + BOTTOM, base + BOTTOM);
	for (size_t row = low; row <= high; row++) {
		const size_t y = TOP + (high - row) * ROW_HEIGHT;

		buffer_printf(out,
			      "<text x=\"%d\" y=\"%zu\" text-anchor=\"end\">%" PRIu64 "</text>\n",
			      LEFT - 6, y + ROW_HEIGHT - 2, least_of(row));
		for (size_t column = 0; column < columns; column++)
			if (heatmap->counts[column][row])
				buffer_printf(
					out,
					"<rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" "
					"fill=\"#b3261e\" fill-opacity=\"%.2f\"><title>%" PRIu64
					" from %" PRIu64 " at %.6f s</title></rect>\n",
					LEFT + width * (double)column, y, width, ROW_HEIGHT,
					0.15 + 0.85 * log1p((double)heatmap->counts[column][row]) /
							log1p((double)most),
					heatmap->counts[column][row], least_of(row),
					column_s * (double)column);
	}
	for (int tick = 0; tick <= TICKS; tick++)
		buffer_printf(out,
			      "<text x=\"%d\" y=\"%zu\" text-anchor=\"middle\">%.3g s</text>\n",
			      LEFT + WIDTH * tick / TICKS, base + 16,
			      column_s * (double)columns * tick / TICKS);
	buffer_put_text(out, "</svg>\n");
}
