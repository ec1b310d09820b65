engine_sources += files(
  'asking.c',
  'errands.c',
  'event_rows.c',
  'frame_rows.c',
  'functions.c',
  'instances.c',
  'overview.c',
  'page.c',
  'saved_page.c',
  'server.c',
  'timeline.c',
)
