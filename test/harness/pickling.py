"""Sends a function to another process, with the globals and outer variables that it names.

Its module is not imported there, so the process starts with nothing but what the function needs.
"""

import builtins
import dis
import functools
import importlib
import marshal
import pickle
import types


def _globals_named(code):
    names = {each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    return names.union(*(_globals_named(inner) for inner in code.co_consts if isinstance(inner, types.CodeType)))


def _rebuild(code, scope, outer_values, defaults, keyword_defaults):
    closure = tuple(map(types.CellType, outer_values))
    function = types.FunctionType(marshal.loads(code), scope | {"__builtins__": builtins}, None, defaults, closure)
    function.__kwdefaults__ = keyword_defaults
    return function


class _Pickler(pickle.Pickler):
    """Pickles modules by name, and the functions of one module by value. Those cannot be recursive."""

    def __init__(self, file, module_scope):
        super().__init__(file)
        self._module_scope = module_scope

    def reducer_override(self, value):
        if isinstance(value, types.ModuleType):
            return importlib.import_module, (value.__name__,)
        if not isinstance(value, types.FunctionType) or value.__globals__ is not self._module_scope:
            return NotImplemented
        named = _globals_named(value.__code__) | {"__name__"}
        scope = {name: held for name, held in value.__globals__.items() if name in named}
        outer_values = [cell.cell_contents for cell in value.__closure__ or ()]
        return _rebuild, (marshal.dumps(value.__code__), scope, outer_values, value.__defaults__, value.__kwdefaults__)


def dump(function, arguments, file):
    bound = functools.partial(function, *arguments)
    _Pickler(file, bound.func.__globals__).dump(bound)


def call(path):
    """What the function returns lives until the process exits."""
    global _result
    with open(path, "rb") as file:
        function = pickle.load(file)
    _result = function()
