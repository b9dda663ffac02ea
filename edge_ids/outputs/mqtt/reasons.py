"""MQTT 5's reason codes, and what an operator can do about each."""

from paho.mqtt.reasoncodes import ReasonCode

from edge_ids.errors import EdgeIdsError

BAD_CREDENTIALS, NOT_AUTHORIZED, UNAVAILABLE, BUSY, BANNED, SHUTTING_DOWN = range(134, 140)
KEEPALIVE_TIMEOUT, TAKEN_OVER, TOPIC_INVALID, TOO_LARGE, OVER_QUOTA = 141, 142, 144, 149, 151
RETAIN_NOT_SUPPORTED, QOS_NOT_SUPPORTED, TOO_MANY_CONNECTIONS = 154, 155, 159

NOT_ABOUT_THE_VERSION = (BAD_CREDENTIALS, NOT_AUTHORIZED, UNAVAILABLE, BUSY, BANNED, TOO_MANY_CONNECTIONS)
NOT_ABOUT_A_MESSAGE = (BUSY, SHUTTING_DOWN, KEEPALIVE_TIMEOUT, TAKEN_OVER)
ABOUT_THE_TOPIC = (NOT_AUTHORIZED, TOPIC_INVALID)
_REMEDIES = {
    NOT_AUTHORIZED: "allow it in the broker's ACL",
    TAKEN_OVER: "give each sensor its own name",
    TOO_LARGE: "raise the broker's largest packet",
    OVER_QUOTA: "raise the broker's quota",
}


class BrokerError(EdgeIdsError):
    """The broker cannot be reached, or said no."""


class HangUp(BrokerError):
    """The broker was reached, and then ended the talk, with a reason or without."""

    def __init__(self, sentence: str, reason: ReasonCode | None = None) -> None:
        super().__init__(sentence)
        self.reason = reason
        self.code = reason.value if reason else None


def explain(what_happened: str, reason: ReasonCode | None) -> str:
    if reason is None:
        return f"{what_happened} without giving a reason; see its log"
    return f"{what_happened} ({reason}); {_REMEDIES.get(reason.value, 'see its log')}"


def explain_login(reason: ReasonCode) -> str:
    if reason.value in (BAD_CREDENTIALS, NOT_AUTHORIZED):
        return f"refused the login ({reason}); check mqtt_username, the password and the certificate"
    return explain("refused the login", reason)
