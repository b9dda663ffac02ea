"""The dissector's process. It is started when needed, and its crash or hang costs only the names it owed."""

import atexit
import ctypes
import marshal
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from edge_ids.flows.dissection import worker

# Takes the application, category and server name; or None if the process failed.
Recipient = Callable[[list[str] | None], None]
MAX_OWED = 24  # few enough that neither side's socket buffer can fill
_AMBIENT, _CLEAR_ALL = 47, 4  # PR_CAP_AMBIENT


class DissectorProcess:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._channel: socket.socket | None = None
        self._owed: deque[Recipient] = deque()

    @property
    def owed(self) -> int:
        return len(self._owed)

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def ask(self, conversation: worker.Conversation, recipient: Recipient) -> None:
        self._owed.append(recipient)
        try:
            channel = self._channel or self._start()
            channel.setblocking(False)
            channel.send(marshal.dumps(conversation))
        except BlockingIOError:
            self._owed.pop()(["", "", ""])
        except OSError:
            self.stop()

    def collect(self, patience_seconds: float) -> None:
        """Hand over the answers, waiting this long for each."""
        while self._owed and self._channel:
            try:
                self._channel.settimeout(patience_seconds)
                texts = self._channel.recv(worker.MAX_MESSAGE).decode(errors="replace").split("\0")
            except (TimeoutError, BlockingIOError):
                return
            except OSError:
                texts = []
            if len(texts) == 3:
                self._owed.popleft()(texts)
            else:
                self.stop()

    def stop(self) -> None:
        if self._channel:
            self._channel.close()
        if self._process:
            self._process.kill()
            self._process.wait()
        self._process = self._channel = None
        while self._owed:
            self._owed.popleft()(None)

    def _start(self) -> socket.socket:
        ctypes.CDLL(None).prctl(_AMBIENT, _CLEAR_ALL, 0, 0, 0)  # or the child would inherit CAP_NET_RAW
        specs = (find_spec(name) for name in ("_lib_engine", "_cffi_backend"))
        folders = [str(Path(spec.origin).parent) for spec in specs if spec and spec.origin]
        self._channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", worker.__file__, *folders],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
                start_new_session=True,  # Ctrl-C is for the parent, whose end closes the socket
            )
        return self._channel


DISSECTOR = DissectorProcess()  # shared, since one program may run hundreds of pipelines in turn
atexit.register(DISSECTOR.stop)
