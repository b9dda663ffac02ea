"""SSH logins, from the sizes and order of encrypted messages (RFC 4252 and RFC 4253).

After the keys are agreed, the client asks for the login service and the server accepts, in two messages of
one size. That size is the yardstick, as it holds the cipher's overhead. A refusal is never shorter, since it
lists the methods that are left. The success message has one byte, and is always shorter, as are most of the
messages that open and close a session. With ChaCha20 (client, server):

    44, 44   the service      68, 52   which methods are there?      84, 52   refused      84, 28   accepted
"""

from edge_ids.facts.logins.dialogue import Dialogue

_YARDSTICKS = range(32, 113, 4)
_NEW_KEYS_BYTES = 16
_LEAST_KEY_EXCHANGE_BYTES = 400  # from the server
_KEY_EXCHANGE_STARTS = (b"\x1e", b"\x22")  # messages that only a client sends
# Bytes beyond the yardstick.
_LONGEST_REFUSAL, _SHORTEST_PASSWORD, _SHORTEST_KEY = 80, 32, 88
_PENALTY_MS = 200  # servers make a wrong password wait, but not a key that they do not know
_SESSION_BYTES = 6_000  # from the server; more than any banner
_SURE_REFUSALS = 4  # more than a person is allowed in one connection


class Ssh(Dialogue):
    application = "SSH"
    either_openings = (b"SSH-2.0", b"SSH-1.99")

    def __init__(self) -> None:
        super().__init__()
        self._yardstick = self._round_trip = self._server_bytes = 0
        self._request = self._asked_at = self._requests = 0
        self._passwords = 0  # refused, and not yet told
        self._keys: list[int] = []  # the sizes of those refused
        self._unanswered: list[int] | None = []  # the client's sizes, as long as the server is not heard

    def client(self, payload: bytes, size: int, time: int) -> None:
        if size < self._yardstick and self._requests:
            self._accept()
        self._request, self._asked_at = size, time
        if self._unanswered is not None:
            self._unanswered.append(size)

    def server(self, payload: bytes, size: int, time: int) -> None:
        request, self._request, self._unanswered = self._request, 0, None
        if not self._yardstick:
            self._find_yardstick(payload, size, request, time)
            return
        self._server_bytes += size
        if size < self._yardstick or self._server_bytes > _SESSION_BYTES:
            self._accept()
        elif size > self._yardstick + _LONGEST_REFUSAL:
            self._request = request  # a banner may come before the reply
            self._requests += not self._requests
        elif request:
            self._note_refusal(request - self._yardstick, time - self._asked_at - self._round_trip)

    def _find_yardstick(self, payload: bytes, size: int, request: int, time: int) -> None:
        if payload[5:6] in _KEY_EXCHANGE_STARTS and payload.startswith(b"\0\0") and size > _NEW_KEYS_BYTES:
            self.sides_mistaken, self._server_bytes = True, _LEAST_KEY_EXCHANGE_BYTES
        elif size in _YARDSTICKS and request >= size and self._server_bytes >= _LEAST_KEY_EXCHANGE_BYTES:
            self._yardstick, self._round_trip, self._server_bytes = size, time - self._asked_at, 0
        else:
            self._server_bytes += size
            self._request = request if request in _YARDSTICKS else 0  # the server's extensions may come first
            self.is_over = self._server_bytes > 2 * _SESSION_BYTES

    def _note_refusal(self, request: int, delay: int) -> None:
        self._requests += 1
        if self._requests == 1 and request < _SHORTEST_PASSWORD:
            return  # it only asked for the methods
        if request >= _SHORTEST_KEY and delay < _PENALTY_MS:
            self._keys.append(request)
        else:
            self._passwords += 1
        if self._passwords >= _SURE_REFUSALS:
            self._tell_passwords()

    def _tell_passwords(self) -> None:
        for _ in range(self._passwords):
            self._try()
            self._judge(False)
        self._passwords, self._keys = 0, []

    def _accept(self) -> None:
        """What was refused before was a slip of the hand, or an agent going through its keys."""
        self._try()
        self._judge(True)

    def close(self) -> None:
        if self._passwords:
            self._tell_passwords()
        elif self._keys:  # the same keys have the same sizes, so offering them again is no new guess
            self._try(repr(self._keys).encode(), b"")
            self._judge(False)
        elif self._unanswered and _never_opens_session(self._unanswered):
            self._try()
            self._judge(False)


def _never_opens_session(sizes: list[int]) -> bool:
    """For a feed that has only the client's side: a few requests of the size of passwords, and no more."""
    if _NEW_KEYS_BYTES not in sizes[:-3]:
        return False
    yardstick, *requests = sizes[sizes.index(_NEW_KEYS_BYTES) + 1 :]
    fit = all(0 <= request - yardstick <= 2 * _SHORTEST_KEY for request in requests)
    return fit and len(requests) <= 2 * _SURE_REFUSALS and max(requests) >= yardstick + _SHORTEST_PASSWORD
