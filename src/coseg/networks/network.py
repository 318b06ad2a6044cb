"""What the networks have in common: a name, a store for their answers, and a way to pickle."""

import hashlib
from collections.abc import Callable
from typing import Any, Protocol, Self

from coseg.core.arrays import Array


class Store(Protocol):
    def get(self, key: str) -> Array | None: ...
    def put(self, key: str, array: Array) -> None: ...


class Network:
    """Threads may share one instance."""

    loader: Callable[[], Any]

    def __init__(self, identity: str, variant: str) -> None:
        self.identity = identity
        """Names the weights: features from different identities cannot be compared."""
        self.variant = variant or identity
        """Names the weights, precision, graph version and provider, which all affect a result."""
        self._store: Store | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A session does not pickle. Another process loads the model for itself."""
        return _reloaded, (self.loader, self._store is not None)

    def remembering(self, store: Store | None) -> Self:
        """The same network, with its answers kept in a store."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _store=store)
        return twin

    def remembered(
        self, content: bytes | memoryview, context: str, compute: Callable[[], Array]
    ) -> Array:
        """Something that follows from this network and from these two alone."""
        if self._store is None:
            return compute()
        key = hashlib.sha256(content)
        key.update(f"{self.variant} {context}".encode())
        if (known := self._store.get(key.hexdigest())) is None:
            self._store.put(key.hexdigest(), known := compute())
        return known


def _reloaded(loader: Callable[[], Network], remembering: bool) -> Network:
    return loader() if remembering else loader().remembering(None)
