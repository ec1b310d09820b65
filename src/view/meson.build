engine_sources += files(
  'library.c',
  'stat.c',
)
subdir('analysers')
subdir('calls')
subdir('script')
subdir('sql')
subdir('trace')
subdir('tui')
subdir('web')
subdir('why')
