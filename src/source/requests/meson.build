engine_sources += files(
  'connections.c',
  'request_events.c',
)
