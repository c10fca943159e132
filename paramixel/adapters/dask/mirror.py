"""The shipped files on a Dask worker, and the translation of paths between there and home.

Each file lies at its home path under one folder, so relative paths between them still work.
"""

from __future__ import annotations

import os
import pickle
import sysconfig
import zlib
from typing import TYPE_CHECKING, TypeVar

from paramixel.adapters.dask.unpickling import load_moved, self_moving
from paramixel.model.events import (
    Batch,
    Covered,
    Exited,
    Fields,
    Finished,
    Lineage,
    Payload,
    Problem,
    Retried,
)
from paramixel.model.record import Record
from paramixel.worker.spec import WorkerSpec

if TYPE_CHECKING:
    from paramixel.adapters.dask.messages import Shipment

_MARK = "/paramixel-mirror"
"""Ends the folder's name on every machine, so that a path from another's mirror can be recognised."""

_R = TypeVar("_R", bound=Record)


class Mirror(Record):
    folder: str
    moves: list[tuple[str, str]]
    """A folder at home, and its place here. Both end with a slash."""

    @classmethod
    def unpack(cls, shipment: Shipment, scratch: str) -> Mirror:
        folder = os.path.realpath(scratch) + _MARK
        for root in shipment.roots:
            os.makedirs(folder + root, exist_ok=True)
        for path, mode, content in pickle.loads(zlib.decompress(shipment.files)):
            os.makedirs(folder + (path if content is None else os.path.dirname(path)), exist_ok=True)
            if content is not None:
                with open(folder + path, "wb") as file:
                    file.write(content)
                os.chmod(folder + path, mode)
        moves = [(root, folder + root) for root in shipment.roots]
        moves += [(home, sysconfig.get_path(name)) for name, home in shipment.installed.items()]
        return cls(folder, [(os.path.join(home, ""), os.path.join(here, "")) for home, here in moves])

    def moved(self, text: str) -> str:
        """Its place here if it is the path of something that we have, and otherwise the text as it is."""
        if text.startswith("/") and text != "/":
            path = text.rpartition(_MARK)[2]
            for home, here in self.moves:
                if f"{path}/".startswith(home) and os.path.exists(moved := here[:-1] + path[len(home) - 1 :]):
                    return moved
        return text

    def arriving(self, message: Record) -> Record:
        if not isinstance(message, Batch):
            return message
        environment, directory = message.lineage.environment, message.lineage.directory
        lineage: Lineage = _replaced(
            message.lineage,
            environment={name: value and self.moved(value) for name, value in environment.items()},
            directory=directory and self.moved(directory),
        )
        payloads = message.payloads and list(map(self._arriving_payload, message.payloads))
        return _replaced(message, lineage=lineage, payloads=payloads)

    def going_home(self, event: Record) -> Record:
        """With the paths that the user knows. A test's own output is left as it was written."""
        if isinstance(event, Finished | Retried) and event.fields:
            return _replaced(event, fields=self._with_home_paths(event.fields))
        if isinstance(event, Exited):
            return _replaced(event, remains=self._with_home_paths(event.remains))
        if isinstance(event, Problem):
            return _replaced(event, message=self._at_home(event.message))
        return self._coverage_at_home(event) if isinstance(event, Covered) else event

    def _arriving_payload(self, payload: Payload) -> Payload:
        """The worker must do the unpickling, and most payloads can do without the slow kind."""
        if isinstance(payload, str):
            return payload
        names = (os.fsencode(os.path.basename(home[:-1])) for home, _ in self.moves)
        return self_moving(payload, self.moved) if any(name in payload for name in names) else payload

    def _at_home(self, text: str) -> str:
        return text.replace(self.folder, "")

    def _with_home_paths(self, fields: Fields) -> Fields:
        return fields | {
            key: self._at_home(fields[key]) for key in ("message", "traceback") if fields.get(key)
        }

    def _coverage_at_home(self, event: Covered) -> Covered:
        from coverage import CoverageData

        here, home = CoverageData(no_disk=True), CoverageData(no_disk=True)
        here.loads(event.data)
        home.update(here, map_path=self._at_home)
        return Covered(home.dumps())


def load_spec(mirror: Mirror, data: bytes, origin: float) -> WorkerSpec:
    # So that pytest's temporary folders go with the mirror, even those of a worker that crashed.
    os.environ["PYTEST_DEBUG_TEMPROOT"] = os.path.dirname(mirror.folder)
    spec: WorkerSpec = load_moved(data, mirror.moved)
    return _replaced(spec, origin=origin)


def _replaced(record: _R, **changes: object) -> _R:
    return type(record)(*map(changes.get, type(record).__annotations__, record[:]))
