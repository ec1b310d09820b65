engine_sources += files(
  'script.c',
  'steps.c',
  'values.c',
)

# Only these see the interpreters' headers. The libraries are loaded when a script needs one.
interpreter_sources = files('lua.c', 'python.c') + custom_target(
  input: 'loader.py',
  output: 'loader.inc',
  capture: true,
  command: ['sh', '-c', 'od -An -v -tu1 "$1" | sed "s/[0-9][0-9]*/&,/g"', 'sh', '@INPUT@'],
)
interpreter_headers = []
foreach name : ['luajit', 'python3']
  found = dependency(name, method: 'pkg-config', include_type: 'system')
  interpreter_headers += found.partial_dependency(compile_args: true, includes: true)
endforeach
