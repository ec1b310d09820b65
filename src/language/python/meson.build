engine_sources += files(
  'code.c',
  'hooks.c',
  'python.c',
  'scopes.c',
  'versions.c',
)
walkers += 'python'
