engine_sources += files(
  'backlog.c',
  'call_encoder.c',
  'call_events.c',
  'event_copier.c',
  'extent_notes.c',
  'feed.c',
  'pipeline.c',
  'reorder.c',
  'sink.c',
  'step_writer.c',
)
