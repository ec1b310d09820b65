engine_sources += files(
  'analysis.c',
  'event_line.c',
  'heatmap.c',
  'kmemleak.c',
  'multi_trace.c',
  'nesting.c',
  'num_dist.c',
  'outliers.c',
  'pair_rows.c',
  'top.c',
)
