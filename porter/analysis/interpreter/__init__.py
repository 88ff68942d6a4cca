"""An abstract interpreter: it follows a script as Python would, without running any of it.

The program's own functions are stepped into, both arms of an undecided `if` are taken, and a loop
body is passed once. Whatever the program asks of code outside itself becomes an event in a trace.
"""

from porter.analysis.imports import Finder
from porter.analysis.interpreter import calls, expressions, modules, statements
from porter.analysis.interpreter.machine import Loader, Machine
from porter.analysis.trace import Trace
from porter.source.document import Script


class _Interpreter(Machine):
    evaluators = expressions.EVALUATORS
    executors = statements.EXECUTORS
    call = calls.call


def interpret(script: Script, load: Loader, finder: Finder, exhaustive: bool = False) -> Trace:
    """Trace `script` as `__main__`. If `exhaustive`, also pass through the code it never calls."""
    machine = _Interpreter(script, load, finder, exhaustive)
    modules.run_main(machine)
    if exhaustive:
        calls.call_the_uncalled(machine)
    return Trace(script, machine.scripts, machine.events, machine.flags.names)


def extended_search_path(script: Script, finder: Finder, search_path: list[str]) -> list[str]:
    """`search_path` with the folders that the top level of `script` adds to `sys.path`."""
    machine = _Interpreter(script, lambda path: None, finder, exhaustive=False)
    machine.search_path = list(search_path)
    machine.calls_left = 0
    modules.run_main(machine)
    return machine.search_path
