project(
  'weft',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>= 1.0',
  default_options: ['c_std=gnu17', 'buildtype=debugoptimized', 'warning_level=2'],
)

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
  build_directory,
  '-D_GNU_SOURCE',
  '-DWEFT_VERSION="@0@"'.format(meson.project_version()),
  language: 'c',
)

# The runtime and the BPF programs are built by hand-written commands, so that no sanitizer or
# optimisation level of the recorder's build reaches them.
strict = ['-std=gnu17', '-O2', '-Wall', '-Wextra'] + warnings
strict += get_option('werror') ? ['-Werror'] : []
freestanding = strict + [
  '-ffreestanding',
  '-fcf-protection=none',
  '-fno-asynchronous-unwind-tables',
  '-fno-jump-tables',
  '-fno-stack-protector',
  '-fvisibility=hidden',
  '-mgeneral-regs-only',
  '-nostdlib',
  '-I' + meson.project_source_root() / 'runtime',
]
runtime_headers = files(
  'runtime/abi.h',
  'runtime/embed.h',
  'runtime/runtime.h',
  'runtime/sandbox.h',
  'runtime/x86_64/machine.h',
)

linker_script = custom_target(
  input: 'runtime/runtime.lds.S',
  output: 'runtime.lds',
  depend_files: runtime_headers,
  command: [cc.cmd_array(), '-E', '-P', '@INPUT@', '-o', '@OUTPUT@'],
)
runtime_elf = custom_target(
  input: files(
    'runtime/hook.c',
    'runtime/mailbox.c',
    'runtime/process.c',
    'runtime/ring.c',
    'runtime/thread.c',
    'runtime/thunk.c',
    'runtime/unwind.c',
    'runtime/x86_64/entry.S',
    'runtime/x86_64/string.S',
  ),
  output: 'runtime.elf',
  depend_files: runtime_headers,
  command: [
    cc.cmd_array(),
    freestanding,
    ['-fpie', '-static-pie', '-Wl,--build-id=none', '-T', linker_script],
    ['@INPUT@', '-o', '@OUTPUT@'],
  ],
)
runtime_image = custom_target(
  input: runtime_elf,
  output: 'runtime.bin',
  command: [find_program('objcopy'), '-O', 'binary', '-j', '.text', '@INPUT@', '@OUTPUT@'],
)
preload_library = custom_target(
  input: ['runtime/preload.c', 'runtime/x86_64/string.S'],
  output: 'preload.so',
  depends: runtime_image,
  depend_files: runtime_headers,
  command: [
    cc.cmd_array(),
    freestanding,
    [build_directory, '-fpic', '-shared', '-Wl,-z,initfirst', '-s', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
tasks_bpf = custom_target(
  input: 'bpf/tasks.bpf.c',
  output: 'tasks.bpf.o',
  depend_files: files('bpf/kernel_types.h', 'bpf/tasks.h'),
  command: [
    find_program('clang'),
    ['-target', 'bpf', '-mcpu=v3', '-g', strict, '-Wno-conversion', '-Wno-missing-prototypes'],
    ['-idirafter', '/usr/include/x86_64-linux-gnu', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
# The compiler does not report what .incbin reads. This header changes when any of it does.
embedded_stamp = custom_target(
  input: [runtime_image, preload_library, tasks_bpf],
  output: 'embedded.h',
  capture: true,
  command: ['sh', '-c', 'echo "/* $(cat "$@" | cksum) */"', 'sh', '@INPUT@'],
)
syscall_table = custom_target(
  input: ['src/decode/make_syscall_table.py', 'src/decode/signatures.txt'],
  output: 'syscall_table.inc',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@', cc.cmd_array()],
)

dependencies = [
  dependency('libbpf'),
  dependency('libdw'),
  dependency('libelf'),
  dependency('liblzma'),
  dependency('libxxhash'),
  dependency('libzstd'),
  dependency('zlib'),
  cc.find_library('iberty', static: true),
  cc.find_library('Zydis'),
]
includes = include_directories('.', 'src')

engine = static_library(
  'engine',
  embedded_stamp,
  syscall_table,
  'src/base/buffer.c',
  'src/base/duration.c',
  'src/base/error.c',
  'src/base/file.c',
  'src/base/map.c',
  'src/base/memory.c',
  'src/base/output.c',
  'src/base/text.c',
  'src/capture/capture.c',
  'src/capture/launch.c',
  'src/capture/properties.c',
  'src/capture/signals.c',
  'src/decode/field_text.c',
  'src/decode/syscall_table.c',
  'src/event/catalog.c',
  'src/event/clock.c',
  'src/event/event.c',
  'src/event/loss_totals.c',
  'src/export/chrome.c',
  'src/export/flame.c',
  'src/export/graphviz.c',
  'src/export/perfetto.c',
  'src/export/perfetto_sched.c',
  'src/import/uftrace.c',
  'src/import/uftrace_names.c',
  'src/import/uftrace_sched.c',
  'src/kernel/futex.c',
  'src/kernel/lifeline.c',
  'src/kernel/proc.c',
  'src/kernel/remote.c',
  'src/kernel/tracee.c',
  'src/select/function_rules.c',
  'src/select/name_pattern.c',
  'src/select/step_filter.c',
  'src/source/calls/admission.c',
  'src/source/calls/arena.c',
  'src/source/calls/calls.c',
  'src/source/calls/choice.c',
  'src/source/calls/flow.c',
  'src/source/calls/hooks.c',
  'src/source/calls/image.c',
  'src/source/calls/insn.c',
  'src/source/calls/library.c',
  'src/source/calls/mailbox.c',
  'src/source/calls/nester.c',
  'src/source/calls/open_frames.c',
  'src/source/calls/parking.c',
  'src/source/calls/patch.c',
  'src/source/calls/plan.c',
  'src/source/calls/resident.c',
  'src/source/calls/ring.c',
  'src/source/calls/scan.c',
  'src/source/calls/stage.c',
  'src/source/calls/stub.c',
  'src/source/calls/survey.c',
  'src/source/calls/window.c',
  'src/source/task_records.c',
  'src/source/tasks.c',
  'src/store/call_decoder.c',
  'src/store/call_encoder.c',
  'src/store/call_tree.c',
  'src/store/event_codec.c',
  'src/store/format.c',
  'src/store/labels.c',
  'src/store/name_groups.c',
  'src/store/names.c',
  'src/store/reader.c',
  'src/store/step_writer.c',
  'src/store/track.c',
  'src/store/writer.c',
  'src/symbol/debug_file.c',
  'src/symbol/demangle.c',
  'src/symbol/eh_frame.c',
  'src/symbol/elf_file.c',
  'src/symbol/symbol_table.c',
  'src/view/columns.c',
  'src/view/event_line.c',
  'src/view/graph.c',
  'src/view/info.c',
  'src/view/patches.c',
  'src/view/replay.c',
  'src/view/replay_columns.c',
  'src/view/report.c',
  dependencies: dependencies,
  include_directories: includes,
)
executable(
  'weft',
  'src/cli/doctor.c',
  'src/cli/filters.c',
  'src/cli/main.c',
  'src/cli/option_file.c',
  'src/cli/options.c',
  'src/cli/pager.c',
  'src/cli/read.c',
  'src/cli/record.c',
  'src/cli/views.c',
  dependencies: dependencies,
  include_directories: includes,
  link_with: engine,
  install: true,
)

cmocka = dependency('cmocka', required: false)
foreach name : cmocka.found() ? ['base', 'demangle', 'nester', 'store'] : []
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
