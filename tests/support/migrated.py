"""Databases that already have their tables. Migrating one takes longer than most of the tests that use it."""

import importlib
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import uvloop

from repasse.runtime.database import migrate
from repasse.runtime.database.sqlite import path_of
from repasse.runtime.settings import Settings

_STORING = ("config", "crm", "router", "channels")


def copy_files(settings, services):
    """Gives each service that has no SQLite file yet a migrated one."""
    for service in set(services).intersection(_STORING):
        if not (file := path_of(settings, service)).exists():
            shutil.copy(Path(_files().name, file.name), file)


def new_database(postgres):
    return postgres.new_database(template=_template(postgres))


@cache
def _files():
    folder = tempfile.TemporaryDirectory()
    _migrate(Settings(data_dir=folder.name, database_url=None))
    return folder


@cache
def _template(postgres):
    url = postgres.new_database()
    _migrate(Settings(database_url=url))
    return url.rpartition("/")[2]


def _migrate(settings):
    # On a thread, since the caller may be on an event loop or not.
    with ThreadPoolExecutor() as thread:
        for service in _STORING:
            revisions = importlib.import_module(f"repasse.{service}.service").MIGRATIONS
            thread.submit(uvloop.run, migrate(settings, service, revisions)).result()
