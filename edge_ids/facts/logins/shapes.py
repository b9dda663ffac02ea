"""Logins whose content cannot be read: a connection that ends where a session would begin was refused."""

from edge_ids.facts.logins.dialogue import Dialogue


class _ByTurns(Dialogue):
    def __init__(self) -> None:
        super().__init__()
        self._turns = self._reply = 0  # how often the client was answered, and the bytes of the last answer
        self._is_asked = False

    def client(self, payload: bytes, size: int, time: int) -> None:
        self._is_asked = True

    def server(self, payload: bytes, size: int, time: int) -> None:
        if self._is_asked:
            self._turns, self._reply, self._is_asked = self._turns + 1, 0, False
        self._reply += size

    def _conclude(self, accepted: bool) -> None:
        self._try()
        self._judge(accepted)


class BlankMySql(_ByTurns):
    """For captures without payloads. A refusal is far longer than an OK, and the server hangs up after it."""

    application = "MySQL"
    _REFUSAL_BYTES = range(50, 200)

    def server(self, payload: bytes, size: int, time: int) -> None:
        super().server(payload, size, time)
        self.is_over = self._turns > 1 or (len(payload) == size and any(payload))

    def leave(self) -> None:
        self.is_over = True

    def close(self) -> None:
        if self._turns == 1 and self._reply in self._REFUSAL_BYTES and not self._is_asked:
            self._conclude(False)


class Rdp(_ByTurns):
    """The password goes inside TLS, in the fourth to sixth turn. A desktop follows a good one."""

    application = "RDP"
    client_openings = (b"\3\0\0??\xe0\0\0\0\0\0Cookie:", b"\3\0\0\x13\x0e\xe0\0\0\0\0\0\1")
    _LOGIN_TURNS, _LONGEST_REFUSAL = range(4, 7), 600

    def server(self, payload: bytes, size: int, time: int) -> None:
        super().server(payload, size, time)
        if self._turns >= self._LOGIN_TURNS.stop:
            self._conclude(True)

    def close(self) -> None:
        if self._turns in self._LOGIN_TURNS and self._reply <= self._LONGEST_REFUSAL:
            self._conclude(False)
