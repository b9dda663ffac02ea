"""Logins in HTTP, and in RTSP and SIP, which took over its headers."""

import binascii
import re

from edge_ids.facts.logins.dialogue import Dialogue
from edge_ids.facts.logins.probes import scanners_in

_AUTHORIZATION = re.compile(rb"\n(?:proxy-)?authorization: *(\w+) +([^\r\n]*)", re.IGNORECASE)
_DIGEST_USER = re.compile(rb'username="([^"]*)"')
_STATUS = re.compile(rb"(?:HTTP|RTSP|SIP)/\d\.\d (\d{3})")
_STALE_NONCE = re.compile(rb'stale="?true', re.IGNORECASE)
# A field of a form, a query or a JSON object, as in `user_password=...` or `"pwd": "..."`.
_FIELD = rb"""(?:^|[?&{,\s"_.-]|%%5B)(?:%b)(?:%%5D)?(?:=|" ?: ?")([^&"\s]*)"""
_PASSWORD = re.compile(_FIELD % rb"pass|passw|psd|[a-z]{0,12}(?:password|passwd|pwd)", re.IGNORECASE)
_USER = re.compile(_FIELD % rb"user|username|userid|usr|uname|login|log|email", re.IGNORECASE)
_MAY_HOLD_PASSWORD = re.compile(rb"[pP](?:ass|wd|sd|ASS|WD)")
_REFUSALS = (b"401", b"403", b"407")


class Web(Dialogue):
    """A request without credentials is not a try, so the challenge that answers it is no refusal."""

    application = "HTTP"
    client_openings = (
        *(method + b" /" for method in (b"GET", b"POST", b"HEAD", b"PUT", b"PROPFIND")),
        *(method + b" rtsp" for method in (b"OPTIONS", b"DESCRIBE")),
        b"GET http",
        b"POST http",
        b"REGISTER sip",
    )
    _awaits_body = False

    def client(self, payload: bytes, size: int, time: int) -> None:
        if self._awaits_body:
            self._awaits_body = False
            self._read_form(payload)
        elif not self._waiting or payload.startswith(self.client_openings):
            self._read_request(payload)
        self.is_over = not (self._waiting or self._awaits_body)

    def _read_request(self, payload: bytes) -> None:
        head, is_whole, body = payload.partition(b"\r\n\r\n")
        request = head.partition(b"\r\n")[0]
        if b" rtsp" in request[:16] or request.startswith(b"REGISTER"):
            self.application = "SIP" if request.startswith(b"REGISTER") else "RTSP"
        self.probes += scanners_in(head)
        if self._read_form(request + b" " + body):
            return
        if authorization := _AUTHORIZATION.search(head):
            self._read_authorization(authorization[1].lower(), authorization[2])
        elif not is_whole:  # the credentials may be in the part that was not captured
            self._try()
        self._awaits_body = request.startswith(b"POST") and not body

    def _read_authorization(self, scheme: bytes, value: bytes) -> None:
        if scheme == b"basic" and len(value) % 4 == 0:
            self._try(*binascii.a2b_base64(value).partition(b":")[::2])
        elif scheme == b"digest":
            user = _DIGEST_USER.search(value)
            self._try(user[1] if user else None)
        elif scheme == b"basic" or value.startswith(b"TlRMTVNTUAAD"):  # cut short, or NTLM's last step
            self._try()

    def _read_form(self, text: bytes) -> bool:
        """A page answers a wrong password as it likes, so a form's try is told at once, with no verdict."""
        if not (_MAY_HOLD_PASSWORD.search(text) and (password := _PASSWORD.search(text))):
            return False
        user = _USER.search(text)
        self._try(user[1] if user else b"", password[1])
        self._judge(None)
        return True

    def server(self, payload: bytes, size: int, time: int) -> None:
        status = _STATUS.match(payload)
        if status and status[1].startswith(b"1"):
            return
        if status and status[1] in _REFUSALS and not _STALE_NONCE.search(payload):
            self._judge(False)
        elif status and status[1] < b"400":
            self._judge(True)
        self.is_over = True
