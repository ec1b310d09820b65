freestanding = strict + [
  '-ffreestanding',
  '-fcf-protection=none',
  '-fno-asynchronous-unwind-tables',
  '-fno-jump-tables',
  '-fno-stack-protector',
  '-fvisibility=hidden',
  '-mgeneral-regs-only',
  '-nostdlib',
  '-I' + meson.current_source_dir(),
]
runtime_headers = files(
  '../src/language/python/layout.h',
  '../src/language/python/objects.h',
  'abi.h',
  'cells.h',
  'embed.h',
  'machine.h',
  'runtime.h',
  'sandbox.h',
  'spans.h',
  'stack_walk.h',
  'x86_64/abi.h',
  'x86_64/machine.h',
  'x86_64/stack_walk.h',
)

linker_script = custom_target(
  input: 'runtime.lds.S',
  output: 'runtime.lds',
  depend_files: runtime_headers,
  command: [cc.cmd_array(), '-E', '-P', '@INPUT@', '-o', '@OUTPUT@'],
)
runtime_elf = custom_target(
  input: files(
    'go.c',
    'heap.c',
    'hook.c',
    'mailbox.c',
    'probe.c',
    'process.c',
    'python.c',
    'ring.c',
    'thread.c',
    'unwind.c',
    'x86_64/entry.S',
    'x86_64/string.S',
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
  input: ['preload.c', 'x86_64/string.S'],
  output: 'preload.so',
  depends: runtime_image,
  depend_files: runtime_headers,
  command: [
    cc.cmd_array(),
    freestanding,
    [build_directory, '-fpic', '-shared', '-Wl,-z,initfirst', '-s', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
