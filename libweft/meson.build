# One object serves both libraries. Its code has a section of its own, which weft does not trace, and
# only the names of weft.h are left global.
libweft_sources = files('filter.c', 'listen.c', 'pattern.c', 'session.c', 'sites.c', 'spans.c')
libweft_headers = files('filter.h', 'include/weft.h', 'library.h', 'pattern.h')
libweft_flags = [
  '-D_GNU_SOURCE',
  '-I' + meson.current_source_dir() / 'include',
  '-I' + meson.project_source_root() / 'runtime',
]
# libgcc's routines for atomics lie outside that section.
libweft_flags += machine == 'aarch64' ? ['-mno-outline-atomics'] : []
joined = custom_target(
  input: libweft_sources,
  output: 'joined.o',
  depend_files: runtime_headers + libweft_headers,
  command: [
    cc.cmd_array(),
    [strict, libweft_flags, '-g', '-fPIC', '-fno-builtin', '-fvisibility=hidden'],
    ['-r', '-nostdlib', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
renames = []
foreach suffix : ['', '.exit', '.startup', '.unlikely']
  renames += ['--rename-section', '.text@0@=weft_text'.format(suffix)]
endforeach
object = custom_target(
  input: joined,
  output: 'libweft.o',
  command: [find_program('objcopy'), '--localize-hidden', renames, '@INPUT@', '@OUTPUT@'],
)
static_library('weft', object, install: true)
libweft = shared_library(
  'weft',
  object,
  version: '1.0.0',
  link_args: ['-Wl,-z,nodelete', '-Wl,-z,now', '-Wl,-Bsymbolic-functions'],
  link_language: 'c',
  install: true,
)
install_headers('include/weft.h')
import('pkgconfig').generate(libweft, description: 'Application spans for the weft tracer')
