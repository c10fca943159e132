"""The two ways onto a cluster: a Parallel's scheduler, and `--dask`."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from paramixel.model.errors import ConfigurationException, PolicyException
from paramixel.model.scheduler import RemoteScheduler

if TYPE_CHECKING:
    from distributed import Client

    from paramixel.adapters.dask.site import DaskSite
    from paramixel.driver.keepers import KeeperSite
    from paramixel.model.action import Action
    from paramixel.worker.spec import WorkerSpec


class DaskScheduler(RemoteScheduler):
    """The workers of a Dask cluster, given by a `distributed.Client` or by its scheduler's address.

    A run makes connections of its own, with the client's security settings, and leaves the client open.
    """

    def __init__(self, client: Client | str) -> None:
        super().__init__()
        address = getattr(getattr(client, "scheduler", None), "address", client)
        if not address or not isinstance(address, str):
            raise PolicyException(f"client must be an open distributed.Client or an address, not {client!r}")
        self.address = address
        self._connection_args: dict[str, Any] | None = getattr(client, "connection_args", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return DaskScheduler, (self.address,)

    def __eq__(self, other: object) -> bool:
        """All Parallels that name one cluster share its slots."""
        return isinstance(other, DaskScheduler) and other.address == self.address

    def __hash__(self) -> int:
        return hash(self.address)

    def __repr__(self) -> str:
        return f"DaskScheduler({self.address!r})"

    def open_site(self, spec: WorkerSpec, root: Action, home: KeeperSite | DaskSite) -> DaskSite:
        return _open(self.address, self._connection_args, spec, self._units_in(root), home)

    def _units_in(self, root: Action) -> list[Action]:
        units: list[Action] = []
        stack, seen = [root], set()
        while stack:
            action = stack.pop()
            if id(action) not in seen:
                seen.add(id(action))
                (units if self == getattr(action, "scheduler", None) else stack).extend(action.children)
        return units


def home_site(address: str, spec: WorkerSpec, root: Action) -> DaskSite:
    """A site for the whole run."""
    return _open(address, None, spec, [root], None)


def _open(
    address: str,
    connection_args: dict[str, Any] | None,
    spec: WorkerSpec,
    units: list[Action],
    home: KeeperSite | DaskSite | None,
) -> DaskSite:
    if find_spec("distributed") is None:
        raise ConfigurationException("running on Dask needs its package: pip install 'paramixel[dask]'")
    from paramixel.adapters.dask.opening import open_site

    return open_site(address, connection_args, spec, units, home)
