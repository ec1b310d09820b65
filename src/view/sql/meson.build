engine_sources += files(
  'function_times.c',
  'functions.c',
  'rows.c',
  'sql.c',
  'virtual_tables.c',
)
