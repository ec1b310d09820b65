engine_sources += files(
  'changes.c',
  'channel.c',
)
