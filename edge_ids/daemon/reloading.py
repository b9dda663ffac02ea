"""Reads and checks everything that a reload needs on a thread of its own, while capture goes on."""

import threading
from concurrent.futures import Future
from typing import NamedTuple, Self

from edge_ids.detectors.base import Setup
from edge_ids.errors import EdgeIdsError
from edge_ids.outputs.sink import Run
from edge_ids.outputs.sinks import Plans, plan_sinks
from edge_ids.settings import Settings, Sources
from edge_ids.settings.setup import load_setup, site_baseline

_NEED_RESTART = ("state_dir", "metrics", "buffer_megabytes")


class Configuration(NamedTuple):
    settings: Settings
    setup: Setup
    plans: Plans

    @classmethod
    def load(cls, settings: Settings, run: Run) -> Self:
        return cls(settings, load_setup(settings, site_baseline(settings)), plan_sinks(settings, run))


def begin_reload(sources: Sources, current: Settings, run: Run) -> Future[Configuration]:
    loaded: Future[Configuration] = Future()

    def load() -> None:
        try:
            settings = sources.load()
            for name in _NEED_RESTART:
                if getattr(settings, name) != getattr(current, name):
                    raise EdgeIdsError(f"A change of {name} needs a restart.")
            loaded.set_result(Configuration.load(settings, run))
        except Exception as error:
            loaded.set_exception(error)

    # Not an executor's thread, which a file that hangs would keep from ending at exit.
    threading.Thread(target=load, name="reload", daemon=True).start()
    return loaded
