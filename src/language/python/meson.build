engine_sources += files(
  'code.c',
  'python.c',
  'scopes.c',
  'versions.c',
)
walkers += ['-include', meson.current_source_dir() / 'walk.bpf.h']
