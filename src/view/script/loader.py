"""What weft runs in Python before a script. It imports nothing that a script's file could hide."""

import os
import sys
from types import CodeType, FunctionType, ModuleType

PLACES_SHOWN = 5


def compile_script(text: bytes, path: bytes) -> CodeType:
    code: CodeType = compile(text, os.fsdecode(path), "exec", dont_inherit=True)
    return code


def load(code: CodeType) -> ModuleType:
    """Runs it as uftrace does: as a module named after its file, beside which imports look."""
    path = os.path.abspath(code.co_filename)
    folder, name = os.path.split(path)
    module = ModuleType(name[: -len(".py")])
    module.__file__ = path
    sys.modules.setdefault(module.__name__, module)
    sys.path.insert(0, folder)
    exec(code, vars(module))
    return module


def callback(module: ModuleType, name: bytes) -> object:
    """Returns False for none. Early scripts have a uftrace_begin that takes no context."""
    found = vars(module).get(name.decode())
    if name == b"uftrace_begin" and isinstance(found, FunctionType):
        takes_any_number = found.__code__.co_flags & 4
        if not found.__code__.co_argcount and not takes_any_number:
            return lambda _, begin=found: begin()
    return False if found is None else found


def patterns(module: ModuleType) -> bytes:
    """Each ends with a zero."""
    found = vars(module).get("UFTRACE_FUNCS", [])
    if isinstance(found, (list, tuple, set)) and all(isinstance(item, str) for item in found):
        return b"".join(os.fsencode(item) + b"\0" for item in found if item)
    raise TypeError("UFTRACE_FUNCS must be a list of strings")


def exit_status(error: BaseException) -> int:
    """Returns -1 unless the script has asked to exit."""
    if not isinstance(error, SystemExit):
        return -1
    if error.code is None or isinstance(error.code, int):
        return (error.code or 0) & 0xFF
    print(error.code, file=sys.stderr)
    return 1


def describe(error: BaseException, path: bytes) -> bytes:
    """The places, innermost first, and then the error."""
    places, trace, text = [], error.__traceback__, str(error)
    while trace:
        code = trace.tb_frame.f_code
        if trace.tb_frame.f_globals is not globals():
            places.append(f"{code.co_filename}:{trace.tb_lineno} in {code.co_name}")
        trace = trace.tb_next
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append(f"{error.filename}:{error.lineno}")
        text = error.msg
    if len(places) > PLACES_SHOWN:
        places[2 : 2 - PLACES_SHOWN] = ["..."]
    place = ", from ".join(reversed(places)) or os.fsdecode(path)
    text = f"{place}: {type(error).__name__}{': ' if text else ''}{text}"
    return text.encode(errors="backslashreplace")
