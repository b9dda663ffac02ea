"""A mock with the habits of brokers too heavy for the tests. `benchmarks.brokers` runs those."""

import socket
import threading
from contextlib import suppress

PUBLISH = 3


def read_packet(stream):
    first, length, shift = stream.read(1)[0], 0, 0
    while (byte := stream.read(1)[0]) & 0x80:
        length, shift = length | (byte & 0x7F) << shift, shift + 7
    return first, stream.read(length | byte << shift)


class PickyBroker:
    """Speaks MQTT 3.1.1, and hangs up on a message that `refuses` matches.

    To version 5 it answers with `to_version_5`, or hangs up if that is None.
    """

    def __init__(self, to_version_5=None, refuses=lambda topic, payload: False):
        self.to_version_5, self.refuses = to_version_5, refuses
        self.accepted = []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                with client, client.makefile("rb") as stream, suppress(OSError, IndexError):
                    self._talk(client, stream)

    def _talk(self, client, stream):
        if read_packet(stream)[1][6] == 5:
            if self.to_version_5 is not None:
                client.sendall(self.to_version_5)
                stream.read()
            return
        client.sendall(b"\x20\x02\x00\x00")
        while (packet := read_packet(stream))[0] >> 4 == PUBLISH:
            first, body = packet
            end, id_bytes = 2 + int.from_bytes(body[:2]), 2 if first & 2 else 0
            message = body[2:end].decode(), body[end + id_bytes :]
            if self.refuses(*message):
                return
            self.accepted.append(message)
            if id_bytes:
                client.sendall(b"\x40\x02" + body[end : end + 2])
