"""What the readers of all login protocols share."""

import hashlib
import os
from typing import ClassVar, NamedTuple

HIDDEN = 0
_KEY = os.urandom(16)
_LONGEST_PASSWORD = 30  # what is longer is a hash or a token, and may be new at each try


class Attempt(NamedTuple):
    application: str
    accepted: bool | None
    user: int
    credential: int


def digest(*parts: bytes) -> int:
    """Tells passwords apart. The key never leaves the process, so the number says nothing outside it."""
    return int.from_bytes(hashlib.blake2s(b"\0".join(parts), digest_size=4, key=_KEY).digest()) + 1


class Dialogue:
    """Follows one connection until it knows how a login went.

    It is given each segment: what was captured of the payload, the size that was sent, and the time.
    """

    application: str
    # How the segments begin that start a dialogue. "?" is any byte.
    client_openings: ClassVar[tuple[bytes, ...]] = ()
    server_openings: ClassVar[tuple[bytes, ...]] = ()
    either_openings: ClassVar[tuple[bytes, ...]] = ()  # the end with the lower port is taken for the server

    def __init__(self) -> None:
        self.attempts: list[Attempt] = []  # for the reader to take
        self.probes: list[tuple[str, bool]] = []  # likewise, the fields of each ServiceProbe
        self.is_over = False
        self.sides_mistaken = False  # for the reader to put right
        self._waiting: tuple[int, int] | None = None

    def client(self, payload: bytes, size: int, time: int) -> None:
        raise NotImplementedError

    def server(self, payload: bytes, size: int, time: int) -> None:
        raise NotImplementedError

    def leave(self) -> None:
        """The client has closed its side. A verdict may still come."""

    def close(self) -> None:
        self._judge(None)

    def _try(self, user: bytes | None = None, password: bytes | None = None) -> None:
        """The client has offered credentials. None is what cannot be seen."""
        self._judge(None)
        is_plain = password is not None and len(password) <= _LONGEST_PASSWORD
        credential = digest(user or b"", password or b"") if is_plain else HIDDEN
        self._waiting = HIDDEN if user is None else digest(user), credential

    def _judge(self, accepted: bool | None) -> None:
        """Of the credentials last offered, if there are any. Without a verdict, hidden ones tell nothing."""
        if self._waiting and (accepted is not None or self._waiting[1] != HIDDEN):
            self.attempts.append(Attempt(self.application, accepted, *self._waiting))
        self._waiting = None
        self.is_over |= bool(accepted)
