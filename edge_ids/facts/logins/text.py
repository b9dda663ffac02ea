"""Logins made of lines of text: FTP, POP3, SMTP, IMAP, Redis and Telnet."""

import re

from edge_ids.facts.logins.dialogue import Dialogue

_MAX_TYPED = 128


class UserAndPassword(Dialogue):
    """FTP and POP3 have the same commands. Their replies tell them apart."""

    application = "FTP"
    client_openings = (b"USER ", b"user ", b"PASS ", b"pass ")
    _user = b""

    def client(self, payload: bytes, size: int, time: int) -> None:
        for line in payload.splitlines()[:4]:
            command, _, value = line.partition(b" ")
            if command.upper() == b"USER":
                self._user = value[:_MAX_TYPED]
            elif command.upper() == b"PASS":
                self._try(self._user, value)

    def server(self, payload: bytes, size: int, time: int) -> None:
        if payload.startswith((b"+OK", b"-ERR")):
            self.application = "POP3"
            self._judge(payload.startswith(b"+OK"))
        elif reply := re.search(rb"^(230|530|430)[ -]", payload, re.MULTILINE):
            self._judge(reply[1] == b"230")


class Sasl(Dialogue):
    """AUTH in SMTP and POP3: the credentials are all that the client sends until the verdict."""

    application = "SMTP"
    client_openings = (b"AUTH LOGIN", b"AUTH PLAIN", b"AUTH CRAM-MD5", b"auth login", b"auth plain")
    _sent = b""

    def client(self, payload: bytes, size: int, time: int) -> None:
        self._sent = (self._sent + payload)[: 2 * _MAX_TYPED]

    def server(self, payload: bytes, size: int, time: int) -> None:
        if payload.startswith((b"334", b"+ ")):
            return
        if payload.startswith((b"235", b"535", b"+OK", b"-ERR")):
            self.application = "SMTP" if payload[:1].isdigit() else "POP3"
            if self._sent.startswith(b"AUTH CRAM"):
                self._try()
            else:
                self._try(self._sent, b"")
            self._judge(payload.startswith((b"235", b"+OK")))
        self.is_over = True


class Imap(Dialogue):
    application = "IMAP"
    server_openings = (b"* OK [CAPA", b"* OK IMAP", b"* OK Dovecot")
    _tag = _sent = b""

    def client(self, payload: bytes, size: int, time: int) -> None:
        if command := re.match(rb"(?i)(\S{1,16} )(?:LOGIN|AUTHENTICATE) (.*)", payload):
            self._tag, self._sent = command[1], command[2][:_MAX_TYPED]
        elif self._tag:
            self._sent = (self._sent + payload)[: 2 * _MAX_TYPED]
        else:
            self.is_over = b"STARTTLS" in payload.upper()

    def server(self, payload: bytes, size: int, time: int) -> None:
        verdicts = [
            line.removeprefix(self._tag) for line in payload.splitlines() if line.startswith(self._tag)
        ]
        if self._tag and verdicts:
            if re.match(rb"(?i)CRAM|DIGEST|SCRAM|NTLM|GSS|XOAUTH|OAUTH", self._sent):
                self._try()
            else:
                self._try(self._sent, b"")
            self._judge(verdicts[0].startswith(b"OK"))
            self._tag = b""


class Redis(Dialogue):
    application = "Redis"
    client_openings = (b"*?\r\n$4\r\nAUTH", b"*?\r\n$4\r\nauth")

    def client(self, payload: bytes, size: int, time: int) -> None:
        lines = payload.split(b"\r\n")
        if lines[2:3] in ([b"AUTH"], [b"auth"]):
            *user, password = lines[4 : 1 + 2 * int(lines[0][1:]) : 2]
            self._try(b"".join(user), password)

    def server(self, payload: bytes, size: int, time: int) -> None:
        self._judge(payload.startswith(b"+OK"))
        self.is_over = True


_NEGOTIATION = re.compile(rb"\xff(?:[\xfb-\xfe].|\xfa[^\xff]*\xff\xf0|.)", re.DOTALL)
_PASSWORD_PROMPT = re.compile(rb"(?i)pass(?:word|wd)[^\r\n:]{0,32}: ?\0?$")
_USER_PROMPT = re.compile(rb"(?i)(?:login|user ?name|user|account) ?: ?\0?$")
_REFUSAL = re.compile(
    rb"(?i)incorrect|invalid|denied|bad pass|wrong|(?:login|authentication) fail(?:ed|ure)\b"
)
_WELCOME = re.compile(rb"(?i)last login|[#$>%] ?\0?$")


class Telnet(Dialogue):
    """Telnet has no replies, only what a person would read. Being asked again is a refusal too."""

    application = "Telnet"
    # An offer of or a request for the options that are commonly first: echo, no go-ahead, terminal, window.
    either_openings = tuple(
        bytes((0xFF, verb, option, 0xFF)) for verb in (0xFB, 0xFD) for option in (1, 3, 24, 31)
    )
    server_openings = tuple(
        start + word
        for start in (b"", b"\r\n")
        for word in (b"login:", b"Login:", b"Username:", b"Password:", b"password:")
    )

    def __init__(self) -> None:
        super().__init__()
        self._user = self._typed = b""
        self._wants_password = self._hears_server = False

    def client(self, payload: bytes, size: int, time: int) -> None:
        self._typed = (self._typed + _NEGOTIATION.sub(b"", payload))[-_MAX_TYPED:]
        if self._typed.endswith((b"\r", b"\n", b"\r\0")) and (line := self._typed.strip(b"\r\n\0")):
            self._typed = b""
            if self._wants_password:
                self._try(self._user, line)
                self._wants_password = False
            else:
                self._user = line
                self._wants_password = not self._hears_server and not self._waiting

    def server(self, payload: bytes, size: int, time: int) -> None:
        text, self._hears_server = _NEGOTIATION.sub(b"", payload)[-256:], True
        if _WELCOME.search(text) and not _USER_PROMPT.search(text):
            self._judge(True)
            return
        asks_password = bool(_PASSWORD_PROMPT.search(text))
        if asks_password or _USER_PROMPT.search(text) or _REFUSAL.search(text):
            if self._wants_password:  # the password was empty
                self._try(self._user, b"")
            self._judge(False)
            self._wants_password, self._typed = asks_password, b""
