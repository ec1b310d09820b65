engine_sources += files(
  'caller_rules.c',
)
