"""Logins in MQTT, SMB, Kerberos, MySQL, PostgreSQL, VNC and SNMP. Only the few fields needed are read."""

import re
import struct

from edge_ids.facts.logins.dialogue import Dialogue


class MqttConnect(Dialogue):
    application = "MQTT"
    client_openings = tuple(
        b"\x10" + length + name for length in (b"?", b"??") for name in (b"\0\4MQTT", b"\0\6MQIsdp")
    )
    _REFUSALS = (4, 5, 0x86, 0x87, 0x8C)  # wrong password or not authorised, in versions 3 and 5
    _WILL, _PASSWORD, _USER = 0x04, 0x40, 0x80

    def client(self, payload: bytes, size: int, time: int) -> None:
        if payload[:1] != b"\x10":
            return
        try:
            self._try(*self._credentials(payload))
        except (IndexError, struct.error):  # cut short by the capture
            self._try()

    def _credentials(self, payload: bytes) -> tuple[bytes, bytes]:
        _, at = _variable_number(payload, 1)
        _, at = _field(payload, at)
        version, flags, at = payload[at], payload[at + 1], at + 4
        for fields in (1, 2) if flags & self._WILL else (1,):  # the client's name; the will's topic and text
            if version == 5:
                properties, at = _variable_number(payload, at)
                at += properties
            for _ in range(fields):
                _, at = _field(payload, at)
        user, at = _field(payload, at) if flags & self._USER else (b"", at)
        return user, _field(payload, at)[0] if flags & self._PASSWORD else b""

    def server(self, payload: bytes, size: int, time: int) -> None:
        self.is_over = True
        if payload[:1] == b"\x20":
            code = payload[_variable_number(payload, 1)[1] + 1]
            if code == 0 or code in self._REFUSALS:
                self._judge(code == 0)


def _variable_number(payload: bytes, at: int) -> tuple[int, int]:
    """Its value, and where it ends. Two bytes are enough for what fits a segment."""
    if payload[at] < 128:
        return payload[at], at + 1
    return payload[at] - 128 + (payload[at + 1] << 7), at + 2


def _field(payload: bytes, at: int) -> tuple[bytes, int]:
    (length,) = struct.unpack_from("!H", payload, at)
    return struct.unpack_from(f"{length}s", payload, at + 2)[0], at + 2 + length


class Smb(Dialogue):
    """Session set-up, in SMB 1 and in SMB 2 and 3."""

    application = "SMB"
    client_openings = (b"\0\0??\xffSMBs\0\0\0\0", b"\0\0??\xfeSMB@\0??\0\0\0\0\1\0")
    # NT status codes: failure, wrong password, no such user, locked out; and the two of DOS.
    _REFUSALS = (0xC000006D, 0xC000006A, 0xC0000064, 0xC0000234, 0x00050001, 0x00020002)
    _NEXT_STEP = 0xC0000016

    def client(self, payload: bytes, size: int, time: int) -> None:
        start = payload.find(b"NTLMSSP\0\3\0\0\0")
        if start < 0 or len(payload) < start + 44:
            self._try()
        else:
            length, offset = struct.unpack_from("<H2xI", payload, start + 36)
            self._try(payload[start + offset : start + offset + length])

    def server(self, payload: bytes, size: int, time: int) -> None:
        (status,) = struct.unpack_from("<I", payload, 9 if payload[4] == 0xFF else 12)
        if status == 0 or status in self._REFUSALS:
            self._judge(status == 0)
        self.is_over = status != self._NEXT_STEP


class Kerberos(Dialogue):
    """The request for a first ticket. Over TCP, four bytes of length come before a message."""

    application = "Kerberos"
    client_openings = (b"j\x81?0", b"j\x82??0", b"\0\0??j\x81?0", b"\0\0??j\x82??0")
    _CLIENT_NAME = re.compile(rb"\xa0\x03\x02\x01.\xa1.\x30.\x1b(.)", re.DOTALL)
    _ERROR_CODE = re.compile(rb"\xa6\x03\x02\x01(.)", re.DOTALL)
    _TICKET, _ERROR = b"k", b"~"
    _REFUSALS = (6, 18, 24)  # no such user, locked out, wrong password; 25 only asks for the password

    def client(self, payload: bytes, size: int, time: int) -> None:
        name = self._CLIENT_NAME.search(payload)
        self._try(payload[name.end() : name.end() + name[1][0]] if name else None)

    def server(self, payload: bytes, size: int, time: int) -> None:
        self.is_over = True
        kind = payload[4:5] if payload.startswith(b"\0") else payload[:1]
        if kind == self._TICKET:
            self._judge(True)
        elif (
            kind == self._ERROR
            and (code := self._ERROR_CODE.search(payload))
            and code[1][0] in self._REFUSALS
        ):
            self._judge(False)


class MySql(Dialogue):
    application = "MySQL"
    server_openings = tuple(b"?\0\0\0\n" + version for version in (b"?.", b"??."))
    _REFUSALS = (b"\xff\x15\x04", b"\xff\xa2\x06")  # errors 1045 and 1698, access denied
    _USER_AT = 36  # a request for TLS ends here

    def client(self, payload: bytes, size: int, time: int) -> None:
        self.is_over = size == self._USER_AT and not self._waiting
        if not self._waiting:
            user, is_whole, _ = payload[self._USER_AT :].partition(b"\0")
            self._try(user if is_whole else None)

    def server(self, payload: bytes, size: int, time: int) -> None:
        if payload[4:7] in self._REFUSALS:
            self._judge(False)
        elif payload[4:5] == b"\0" or payload[4:6] == b"\1\3":  # OK, or a password found in the cache
            self._judge(True)


class PostgreSql(Dialogue):
    application = "PostgreSQL"
    client_openings = (b"\0\0??\0\3\0\0user\0", b"\0\0??\0\3\0\0data")

    def client(self, payload: bytes, size: int, time: int) -> None:
        if not self._waiting:
            user = re.search(rb"\0user\0([^\0]*)\0", payload)
            self._try(user[1] if user else None)

    def server(self, payload: bytes, size: int, time: int) -> None:
        if b"R\0\0\0\x08\0\0\0\0" in payload:
            self._judge(True)
        elif payload.startswith(b"E") and b"\0C28" in payload:  # the class of errors in authorisation
            self._judge(False)


class Vnc(Dialogue):
    application = "VNC"
    server_openings = (b"RFB 00",)
    _CHALLENGE_BYTES = 16

    def client(self, payload: bytes, size: int, time: int) -> None:
        if size == self._CHALLENGE_BYTES:
            self._try()

    def server(self, payload: bytes, size: int, time: int) -> None:
        if self._waiting and len(payload) >= 4:
            self._judge(not any(payload[:4]))
        self.is_over |= size > 256


class Snmp(Dialogue):
    """An agent does not answer a wrong community, so a try is told at once, with no verdict."""

    application = "SNMP"
    client_openings = tuple(b"0" + length + b"\2\1?\4" for length in (b"?", b"\x82??"))
    _GET = re.compile(rb"0(?:.|\x82..)\x02\x01[\0\1]\x04(.)", re.DOTALL)

    def client(self, payload: bytes, size: int, time: int) -> None:
        self.is_over = True
        if (found := self._GET.match(payload)) and payload[
            end := found.end() + found[1][0]
        ] in b"\xa0\xa1\xa3":
            self._try(b"", payload[found.end() : end].partition(b"@")[0])  # a VLAN may follow
            self._judge(None)

    def server(self, payload: bytes, size: int, time: int) -> None:
        self.is_over = True
