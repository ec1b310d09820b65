freestanding = strict + [
  '-ffreestanding',
  '-fno-asynchronous-unwind-tables',
  '-fno-jump-tables',
  '-fno-stack-protector',
  '-fvisibility=hidden',
  '-nostdlib',
  '-mgeneral-regs-only',
  '-I' + meson.current_source_dir(),
]
freestanding += {
  'aarch64': ['-mbranch-protection=none', '-mno-outline-atomics', '-ffixed-x18'],
  'x86_64': ['-fcf-protection=none'],
}[machine]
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
  machine / 'abi.h',
  machine / 'machine.h',
  machine / 'stack_walk.h',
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
    machine / 'entry.S',
    machine / 'string.S',
  ),
  output: 'runtime.elf',
  depend_files: runtime_headers,
  command: [
    cc.cmd_array(),
    freestanding,
    ['-fpie', '-static-pie', '-Wl,--build-id=none,-e,0', '-T', linker_script],
    ['@INPUT@', '-o', '@OUTPUT@'],
  ],
)
runtime_image = custom_target(
  input: runtime_elf,
  output: 'runtime.bin',
  command: [find_program('objcopy'), '-O', 'binary', '-j', '.text', '@INPUT@', '@OUTPUT@'],
)
preload_library = custom_target(
  input: ['preload.c', machine / 'string.S'],
  output: 'preload.so',
  depends: runtime_image,
  depend_files: runtime_headers,
  command: [
    cc.cmd_array(),
    freestanding,
    [build_directory, '-fpic', '-shared', '-Wl,-z,initfirst', '-s', '@INPUT@', '-o', '@OUTPUT@'],
  ],
)
