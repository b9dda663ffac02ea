"""The turns of one login in each protocol, for `talk`. Each takes a password, and whether it is accepted."""

import base64
import struct

from scapy.contrib.mqtt import MQTT, MQTTConnack, MQTTConnect
from scapy.layers.netbios import NBTSession
from scapy.layers.ntlm import NTLM_AUTHENTICATE
from scapy.layers.smb2 import SMB2_Header


def ftp(password, good):
    verdict = b"230 Welcome\r\n" if good else b"530 Login incorrect.\r\n"
    yield from (("<", b"220 Ready\r\n"), (">", b"USER admin\r\n"), ("<", b"331 Password?\r\n"))
    yield from ((">", b"PASS %b\r\n" % password), ("<", verdict))


def pop3(password, good):
    yield from (
        ("<", b"+OK\r\n"),
        (">", b"USER admin\r\n"),
        ("<", b"+OK\r\n"),
        (">", b"PASS %b\r\n" % password),
    )
    yield "<", b"+OK\r\n" if good else b"-ERR\r\n"


def smtp(password, good):
    yield from ((">", b"AUTH LOGIN\r\n"), ("<", b"334 VXNlcm5hbWU6\r\n"), (">", b"YWRtaW4=\r\n"))
    yield from (("<", b"334 UGFzc3dvcmQ6\r\n"), (">", base64.b64encode(password) + b"\r\n"))
    yield "<", b"235 2.7.0 Fine\r\n" if good else b"535 5.7.8 No\r\n"


def imap(password, good):
    yield from (
        ("<", b"* OK [CAPABILITY IMAP4rev1] Ready\r\n"),
        (">", b'7 LOGIN "admin" "%b"\r\n' % password),
    )
    yield "<", b"7 OK Logged in\r\n" if good else b"7 NO [AUTHENTICATIONFAILED]\r\n"


def redis(password, good):
    yield ">", b"*2\r\n$4\r\nAUTH\r\n$%d\r\n%b\r\n" % (len(password), password)
    yield "<", b"+OK\r\n" if good else b"-WRONGPASS invalid username-password pair\r\n"


def telnet(password, good):
    yield from (
        ("<", b"\xff\xfd\x01\xff\xfd\x1f"),
        (">", b"\xff\xfb\x1f\xff\xfc\x01"),
        ("<", b"\r\ncamera login: "),
    )
    yield from ((">", b"root\r\n"), ("<", b"root\r\nPassword: "), *((">", bytes([key])) for key in password))
    yield from ((">", b"\r\0"), ("<", b"\r\nBusyBox\r\n# " if good else b"\r\nLogin incorrect\r\n"))


def _web(start, version, authorization, good):
    yield from ((">", start + b"\r\n\r\n"), ("<", version + b" 401 Unauthorized\r\n\r\n"))
    yield ">", start + b"\r\nAuthorization: " + authorization + b"\r\n\r\n"
    yield "<", version + (b" 200 OK\r\n\r\n" if good else b" 401 Unauthorized\r\n\r\n")


def http(password, good):
    return _web(b"GET / HTTP/1.1", b"HTTP/1.1", b"Basic " + base64.b64encode(b"admin:" + password), good)


def rtsp(password, good):
    digest = b'Digest username="admin", response="%b"' % password.hex().encode()
    return _web(b"DESCRIBE rtsp://camera/ RTSP/1.0", b"RTSP/1.0", digest, good)


def mqtt(password, good):
    connect = MQTTConnect(protoname="MQTT", protolevel=4, clientId="plug", usernameflag=1, passwordflag=1)
    connect.username, connect.password = "admin", password
    yield from (
        (">", bytes(MQTT(type=1) / connect)),
        ("<", bytes(MQTT(type=2) / MQTTConnack(retcode=5 * (not good)))),
    )


def smb(password, good):
    def message(status, flags, body=b""):
        return bytes(NBTSession() / SMB2_Header(Command=1, Status=status, Flags=flags) / body)

    answer = bytes(NTLM_AUTHENTICATE(UserName="admin", LmChallengeResponse=password))
    yield from (
        (">", message(0, 0, b"NTLMSSP\0\1")),
        ("<", message(0xC0000016, 1)),
        (">", message(0, 0, answer)),
    )
    yield "<", message(0 if good else 0xC000006D, 1)


def kerberos(password, good, user=b"admin"):
    name = b"\xa0\x03\x02\x01\x01\xa1%c\x30%c\x1b%c%b" % (len(user) + 4, len(user) + 2, len(user), user)
    answer = b"k\x81\x90" if good else b"~\x81\x90\xa6\x03\x02\x01\x18"
    for way, message in ((">", b"j\x81\x900" + password + name), ("<", answer)):
        yield way, struct.pack("!I", len(message)) + message


def mysql(password, good):
    yield from (("<", b"J\0\0\0\n8.0.36\0" + bytes(60)), (">", b"P\0\0\1" + bytes(32) + b"root\0" + password))
    yield "<", b"\7\0\0\2\0\0\0\2\0\0\0" if good else b"H\0\0\2\xff\x15\x04#28000Access denied"


def postgresql(password, good):
    yield from (
        (">", b"\0\0\0\x14\0\3\0\0user\0admin\0\0"),
        ("<", b"R\0\0\0\x0c\0\0\0\5salt"),
        (">", b"p" + password),
    )
    yield "<", b"R\0\0\0\x08\0\0\0\0" if good else b"E\0\0\0\x20SFATAL\0C28P01\0"


def vnc(password, good):
    yield from (
        ("<", b"RFB 003.008\n"),
        (">", b"RFB 003.008\n"),
        ("<", b"\1\2"),
        (">", b"\2"),
        ("<", b"c" * 16),
    )
    yield from ((">", password.ljust(16)[:16]), ("<", bytes(4) if good else b"\0\0\0\1"))


def ssh(password, good, tries=1, keys=0):
    """The sizes of OpenSSH with ChaCha20."""
    yield from ((">", b"SSH-2.0-OpenSSH_9.2\r\n"), ("<", b"SSH-2.0-OpenSSH_9.2\r\n"), (">", 976), ("<", 1112))
    yield from ((">", 48), ("<", 596), (">", 16), (">", 44), ("<", 44), (">", 68), ("<", 52))
    yield from [(">", 372), ("<", 52)] * keys
    yield from [(">", 148), 2.0, ("<", 52)] * (tries - good)
    yield from [(">", 148), ("<", 28), (">", 112), ("<", 628), ("<", 44), (">", 36)] * good


IN_THE_CLEAR = {
    "FTP": ftp,
    "POP3": pop3,
    "SMTP": smtp,
    "IMAP": imap,
    "Redis": redis,
    "Telnet": telnet,
    "HTTP": http,
    "MQTT": mqtt,
}
HASHED = {
    "RTSP": rtsp,
    "SMB": smb,
    "Kerberos": kerberos,
    "MySQL": mysql,
    "PostgreSQL": postgresql,
    "VNC": vnc,
    "SSH": ssh,
}
LOGINS = IN_THE_CLEAR | HASHED
