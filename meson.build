project(
  'weft',
  ['c', 'cpp'],
  version: '1.0.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'cpp_std=c++17', 'buildtype=debugoptimized', 'warning_level=2'],
)

machine = host_machine.cpu_family()
if machine not in ['aarch64', 'x86_64']
  error('weft runs on aarch64 and x86_64, and not on ' + machine)
endif

cc = meson.get_compiler('c')
warnings = [
  '-Wconversion',
  '-Wformat=2',
  '-Wimplicit-fallthrough',
  '-Wmissing-prototypes',
  '-Wno-missing-field-initializers',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wundef',
  '-Wvla',
  '-Wwrite-strings',
]
build_directory = '-DBUILD_DIRECTORY="@0@"'.format(meson.project_build_root())
add_project_arguments(
  warnings,
  # Constants are enums here, and newer clangs count their use beside a double under -Wconversion.
  cc.get_supported_arguments('-Wno-enum-float-conversion'),
  build_directory,
  '-D_GNU_SOURCE',
  '-DWEFT_DOCUMENTS="@0@"'.format(get_option('prefix') / get_option('datadir') / 'doc/weft'),
  '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
  language: 'c',
)
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
endif

# The runtime and the BPF programs are built by hand-written commands, so that no sanitizer or
# optimisation level of the recorder's build reaches them.
strict = ['-std=gnu17', '-O2', '-Wall', '-Wextra'] + warnings
strict += get_option('werror') ? ['-Werror'] : []
system_headers = meson.get_external_property('sys_root', '') + '/usr/include'
bpf_machine = ['-nostdlibinc', '-idirafter', system_headers]
bpf_machine += ['-idirafter', system_headers / machine + '-linux-gnu']
bpf_machine += machine == 'aarch64' ? ['-D__aarch64__'] : []
subdir('runtime')
subdir('web')
bpf_objects = []
walkers = []
subdir('src')
foreach name : ['collect', 'tasks'] + walkers
  bpf_objects += custom_target(
    input: 'bpf/@0@.bpf.c'.format(name in walkers ? 'languages' : name),
    output: name + '.bpf.o',
    depfile: name + '.bpf.d',
    command: [
      find_program('clang'),
      ['-target', 'bpf', '-mcpu=v3', '-g', strict, '-Wno-conversion', '-Wno-missing-prototypes'],
      [bpf_machine, '-MD', '-MF', '@DEPFILE@'],
      ['-I', meson.project_source_root(), '-I', meson.project_source_root() / 'src'],
      name in walkers ? ['-DLANGUAGE=' + name, '-include', 'language' / name / 'walk.bpf.h'] : [],
      ['-c', '@INPUT@', '-o', '@OUTPUT@'],
    ],
  )
endforeach
# The compiler does not report what .incbin reads. This header changes when any of it does.
embedded_stamp = custom_target(
  input: [runtime_image, preload_library, bpf_objects, page],
  output: 'embedded.h',
  capture: true,
  command: ['sh', '-c', 'echo "/* $(cat "$@" | cksum) */"', 'sh', '@INPUT@'],
)
syscall_table = custom_target(
  input: [
    'src/decode/signatures.txt',
    'src/decode/aarch64/signatures.txt',
    'src/decode/x86_64/signatures.txt',
  ],
  output: 'syscall_table.inc',
  command: [
    find_program('python3'),
    files('src/decode/make_syscall_table.py'),
    ['@OUTPUT@', machine, '@INPUT@'],
  ],
)

subdir('libweft')

dependencies = [
  dependency('libbpf'),
  dependency('libcurl').partial_dependency(compile_args: true, includes: true),
  dependency('libdebuginfod').partial_dependency(compile_args: true, includes: true),
  dependency('libdw'),
  dependency('libelf'),
  dependency('libevent_core'),
  dependency('libevent_extra'),
  dependency('liblzma'),
  dependency('libtraceevent'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('nettle'),
  dependency('sqlite3'),
  dependency('threads'),
  dependency('zlib'),
  cc.find_library('iberty', static: true),
  cc.find_library('m'),
]
dependencies += machine == 'x86_64' ? [cc.find_library('Zydis')] : []
includes = include_directories('.', 'src', 'libweft/include')

# Only its header is used, and libstdc++ is linked in, so that no command starts slower for it.
toml = static_library(
  'toml',
  'src/base/toml.cc',
  dependencies: dependency('tomlplusplus').partial_dependency(includes: true),
  include_directories: includes,
  override_options: ['debug=false', 'optimization=1'],
)
interpreters = static_library(
  'interpreters',
  interpreter_sources,
  dependencies: interpreter_headers,
  include_directories: includes,
)
engine = static_library(
  'engine',
  engine_sources,
  'libweft/filter.c',
  'libweft/pattern.c',
  embedded_stamp,
  syscall_table,
  dependencies: dependencies,
  include_directories: includes,
  link_with: interpreters,
)
cli = static_library(
  'cli',
  cli_sources,
  dependencies: dependencies,
  include_directories: includes,
)
weft = executable(
  'weft',
  'src/cli/main.c',
  dependencies: dependencies,
  include_directories: includes,
  link_with: [cli, engine, toml],
  link_args: ['-static-libstdc++', '-static-libgcc'],
  install: true,
)

# Each is a file's name, its directory, and the arguments that print it.
printed = [
  ['weft.1', get_option('mandir') / 'man1', ['--man']],
  ['weft.bash', get_option('datadir') / 'bash-completion/completions', ['--completions=bash']],
  ['_weft', get_option('zsh_completions'), ['--completions=zsh']],
]
foreach name : command_names
  printed += [['weft-@0@.1'.format(name), get_option('mandir') / 'man1', [name, '--man']]]
endforeach
foreach file : printed
  custom_target(
    output: file[0],
    command: [weft, file[2]],
    capture: true,
    install: true,
    install_dir: file[1],
  )
endforeach
foreach name : ['docs', 'examples']
  install_subdir(name, install_dir: get_option('datadir') / 'doc/weft')
endforeach
install_data('README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', install_dir: get_option('datadir') / 'doc/weft')

if get_option('fuzz')
  executable(
    'weft-fuzz',
    files(
      'tests/fuzz/files.c',
      'tests/fuzz/fuzz.c',
      'tests/fuzz/languages.c',
      'tests/fuzz/plans.c',
      'tests/fuzz/questions.c',
      'tests/fuzz/ring.c',
      'tests/fuzz/requests.c',
      'tests/fuzz/runtimes.c',
      'tests/fuzz/summaries.c',
      'tests/fuzz/unwind.c',
      'tests/fuzz/wire.c',
    ),
    dependencies: dependencies,
    include_directories: includes,
    link_with: [cli, engine, toml],
    link_args: '-fsanitize=fuzzer',
  )
endif

cmocka = dependency('cmocka', required: false)
units = ['base', 'clock', 'demangle', 'nester', 'perf', 'predicates', 'store']
# These two are written in x86's instructions and registers.
units += machine == 'x86_64' ? ['plan', 'unwind'] : []
foreach name : cmocka.found() ? units : []
  unit = executable(
    'test_' + name,
    'tests/unit/test_@0@.c'.format(name),
    dependencies: dependencies + [cmocka],
    include_directories: includes,
    link_with: engine,
    build_by_default: false,
  )
  test(name, unit, timeout: 300)
endforeach

if cmocka.found()
  executable(
    'resolve-names',
    'tests/unit/resolve_names.c',
    dependencies: dependencies,
    include_directories: includes,
    link_with: engine,
  )
endif

# Both ends of the ring are compiled again, under ThreadSanitizer unless the build has another. It
# cannot cope with the newest kernels' randomised addresses, and a cross compiler lacks it.
if cmocka.found() and not meson.is_cross_build()
  sanitizer = get_option('b_sanitize') == 'none' ? ['-fsanitize=thread'] : []
  rings = executable(
    'test_span_rings',
    files('libweft/session.c', 'libweft/sites.c', 'libweft/spans.c'),
    files('src/source/calls/read/nest_stack.c'),
    files('src/source/calls/read/nester.c', 'src/source/calls/read/plain_cells.c'),
    files('src/source/calls/read/ring.c', 'src/source/spans/spans.c'),
    files('src/source/collect/app_rings.c', 'tests/unit/test_span_rings.c'),
    c_args: libweft_flags + sanitizer,
    link_args: sanitizer,
    dependencies: dependencies + [cmocka],
    include_directories: includes,
    link_with: engine,
    build_by_default: false,
  )
  test('span_rings', find_program('setarch'), args: ['-R', rings], timeout: 300)
endif
