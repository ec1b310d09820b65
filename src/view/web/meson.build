engine_sources += files(
  'function_table.c',
  'page.c',
  'plots.c',
)
