engine_sources += files(
  'functions.c',
  'rows.c',
  'sql.c',
  'virtual_tables.c',
)
