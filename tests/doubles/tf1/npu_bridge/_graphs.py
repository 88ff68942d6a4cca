"""What the adapter's graph passes refuse. They see the ops that one run needs, and no others.

Tests read `runs`, which the adapter lacks. It has an item for each graph that the passes took.
"""

import functools
import os
import sys
from collections import namedtuple

from tensorflow.python.client.session import BaseSession

Run = namedtuple("Run", "iterations options")
runs = []
is_closed = False


@functools.lru_cache(maxsize=None)
def register_optimizer():
    """Until this is called, TensorFlow ignores an NpuOptimizer entry."""
    do_run, make_callable = BaseSession._do_run, BaseSession._make_callable_from_options

    def _do_run(self, handle, targets, fetches, feeds, *rest):
        fed = [key.deref() if hasattr(key, "deref") else key for key in feeds]
        _compile(self, [*targets, *fetches], fed)
        return do_run(self, handle, targets, fetches, feeds, *rest)

    def _make_callable_from_options(self, options):
        find = self.graph.as_graph_element
        fetched = [find(name) for name in (*options.target, *options.fetch)]
        _compile(self, fetched, [find(name) for name in options.feed])
        return make_callable(self, options)

    BaseSession._do_run = _do_run
    BaseSession._make_callable_from_options = _make_callable_from_options


def _compile(session, fetched, fed):
    entries = session._config.graph_options.rewrite_options.custom_optimizers
    maps = [entry.parameter_map for entry in entries if entry.name == "NpuOptimizer"]
    key = tuple(frozenset(item.name for item in items) for items in (fetched, fed))
    compiled = vars(session).setdefault("_npu_graphs", set())
    if maps and is_closed:
        _abort("a session was run after the adapter was closed")
    if not maps or key in compiled:
        return
    compiled.add(key)
    options = {name: item.i or item.s or item.b for name, item in maps[-1].items()}
    count = maps[-1]["iterations_per_loop"].i if "iterations_per_loop" in options else 1
    ops = _needed(fetched, key[1])
    if count < 1:
        _abort("iterations_per_loop must be at least 1")
    if count != 1 and any(op.type == "OneShotIterator" for op in ops):
        _abort("a OneShotIterator needs iterations_per_loop=1")
    runs.append(Run(count if any(op.name == "IterationOp" for op in ops) else 1, options))


def _needed(fetched, fed_names):
    found = set()
    pending = [getattr(item, "op", item) for item in fetched if item.name not in fed_names]
    while pending:
        op = pending.pop()
        if op not in found:
            found.add(op)
            pending += [x.op for x in op.inputs if x.name not in fed_names] + op.control_inputs
    return found


def _abort(reason):
    """No script can catch this. The status is that of SIGABRT, without the core file."""
    sys.stdout.flush()
    print(f"FATAL: {reason}", file=sys.stderr, flush=True)
    os._exit(134)
