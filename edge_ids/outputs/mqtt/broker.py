"""Where the broker is and how to log in. Secrets are read at each connection, so renewed ones are used."""

import os
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from edge_ids.errors import EdgeIdsError
from edge_ids.settings import Settings
from edge_ids.settings.sources import read_text
from edge_ids.settings.values import BrokerUrl

PASSWORD_CREDENTIAL = "mqtt-password"
NO_BROKER = "No broker is named; give --mqtt mqtt://HOST, or set mqtt in the settings."
_MAX_PASSWORD_BYTES = 65_535  # MQTT's own limit


@dataclass(frozen=True)
class Broker:
    url: BrokerUrl
    username: str | None = None
    password_file: Path | None = None
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @classmethod
    def from_settings(cls, settings: Settings) -> Self:
        """Check all that can be checked without connecting."""
        if settings.mqtt is None:
            raise EdgeIdsError(NO_BROKER)
        broker = cls(
            settings.mqtt,
            settings.mqtt_username or settings.mqtt.username,
            settings.mqtt_password_file or _systemd_credential(),
            settings.mqtt_ca_file,
            settings.mqtt_cert_file,
            settings.mqtt_key_file,
        )
        if not broker.url.tls and (broker.ca_file or broker.cert_file or broker.key_file):
            raise EdgeIdsError(
                "TLS files are set, but the broker's URL is not encrypted; begin it with mqtts://."
            )
        if broker.key_file and not broker.cert_file:
            raise EdgeIdsError("mqtt_key_file is set without its certificate; set mqtt_cert_file too.")
        if broker.password_file and not broker.username:
            raise EdgeIdsError("A broker password is set without a user name; set mqtt_username too.")
        broker.password()
        broker.tls_context()
        return broker

    def password(self) -> bytes | None:
        if self.password_file is None:
            return None
        password = read_text(self.password_file).strip("\n").encode(errors="surrogateescape")
        if not password or b"\n" in password or len(password) > _MAX_PASSWORD_BYTES:
            raise EdgeIdsError(f"{self.password_file} is no password; put the password alone on one line.")
        return password

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.url.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise EdgeIdsError(
                f"Cannot load {self.ca_file}: {error.strerror}; give a PEM certificate."
            ) from error
        # Python 3.13 would refuse a site's own CA for lacking extensions. Chain and name stay checked.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.cert_file:
            try:
                context.load_cert_chain(self.cert_file, self.key_file, password="")  # never prompt
            except OSError as error:
                raise EdgeIdsError(
                    f"Cannot load {self.cert_file} with the key in {self.key_file or 'the same file'}: "
                    f"{error.strerror}; give a matching PEM pair with no passphrase."
                ) from error
        return context


def _systemd_credential() -> Path | None:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return (
        Path(folder, PASSWORD_CREDENTIAL) if folder and Path(folder, PASSWORD_CREDENTIAL).exists() else None
    )
