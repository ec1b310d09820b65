engine_sources += files(
  'code.c',
  'hooks.c',
  'python.c',
  'scopes.c',
  'versions.c',
)
walkers += ['-include', meson.current_source_dir() / 'walk.bpf.h']
