engine_sources += files(
  'aliases.c',
  'call_decoder.c',
  'chunk_range.c',
  'event_codec.c',
  'event_scan.c',
  'extent.c',
  'format.c',
  'input.c',
  'names.c',
  'output.c',
  'reader.c',
  'writer.c',
)
