engine_sources += files(
  'go.c',
  'types.c',
)
walkers += 'go'
