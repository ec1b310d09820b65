engine_sources += files(
  'stat.c',
)
subdir('analysers')
subdir('calls')
subdir('sql')
subdir('trace')
subdir('web')
subdir('why')
