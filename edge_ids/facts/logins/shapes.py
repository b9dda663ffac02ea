"""Logins whose content cannot be read: a connection that ends where a session would begin was refused."""

from typing import NamedTuple

from edge_ids.facts.logins.dialogue import Dialogue


class Outline(NamedTuple):
    application: str
    turns: range  # how often the client speaks and is answered
    replies: range  # bytes in each of the answers
    last_reply: range


# For captures without payloads. The sizes are those of the common servers' refusals.
OUTLINES = {
    21: Outline("FTP", range(2, 4), range(100), range(100)),
    23: Outline("Telnet", range(2, 9), range(200), range(15, 200)),
    445: Outline("SMB", range(2, 5), range(600), range(39, 78)),
    3306: Outline("MySQL", range(1, 3), range(21, 200), range(50, 200)),
    5432: Outline("PostgreSQL", range(2, 6), range(200), range(70, 200)),
    5900: Outline("VNC", range(2, 4), range(80), range(4, 80)),
}


class Outlined(Dialogue):
    def __init__(self, outline: Outline) -> None:
        super().__init__()
        self.application, self._outline = outline.application, outline
        self._turns = self._reply = 0
        self._is_asked = False

    def client(self, payload: bytes, size: int, time: int) -> None:
        self._is_asked = True
        self.is_over = self._is_legible(payload)

    def server(self, payload: bytes, size: int, time: int) -> None:
        if self._is_asked:
            self._turns, self._reply, self._is_asked = self._turns + 1, 0, False
        self._reply += size
        is_session = self._turns >= self._outline.turns.stop or self._reply not in self._outline.replies
        self.is_over = self._is_legible(payload) or (self._turns > 0 and is_session)

    def _is_legible(self, payload: bytes) -> bool:
        """Then the protocol's own dialogue will open, and judge better."""
        return len(payload) > 16 and any(payload)

    def close(self) -> None:
        if self._turns in self._outline.turns and self._reply in self._outline.last_reply:
            self._try()
            self._judge(False)


class Rdp(Outlined):
    """The password goes inside TLS, in the third to sixth turn. A desktop follows a good one."""

    client_openings = (b"\3\0\0??\xe0\0\0\0\0\0Cookie:", b"\3\0\0\x13\x0e\xe0\0\0\0\0\0\1")

    def __init__(self) -> None:
        super().__init__(Outline("RDP", range(4, 7), range(4000), range(600)))

    def server(self, payload: bytes, size: int, time: int) -> None:
        super().server(payload, size, time)
        if self._turns >= self._outline.turns.stop:
            self._try()
            self._judge(True)

    def _is_legible(self, payload: bytes) -> bool:
        return False
