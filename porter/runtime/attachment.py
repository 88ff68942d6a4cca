"""Installs the adapters in this process, once."""

from __future__ import annotations

import functools

from . import journal, ranks, recording, settings, targets, workers
from .adapter import adapters, framework_packages
from .imports import when_imported


def attach() -> None:
    if settings.enabled():
        recording.begin()
        _install(settings.read().portable)


def attach_to_all() -> None:
    if settings.enabled():
        targets.take_all()
        workers.prepare_worker = attach_to_all
        attach()


def attach_unasked() -> None:
    """A script that calls `start()` has chosen the moment itself."""
    if settings.enabled() and targets.find_unasked():
        attach()


@functools.lru_cache(maxsize=None)
def _install(portable: bool) -> None:
    workers.follow()
    ranks.follow()
    for package in sorted(framework_packages()):
        when_imported(package, _note_framework)
    for adapter in adapters():
        adapter.install()
    if portable:
        from .portable import streams  # it imports NumPy

        streams.separate()
        for adapter in adapters():
            adapter.install_portable()


def _note_framework(package: object) -> None:
    names = vars(package)
    if "__version__" in names:
        journal.write("framework", f"{names['__name__']} {names['__version__']}")
