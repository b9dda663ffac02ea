"""Benign traffic that resembles an attack. The ranges here and in `attacks` draw the line between the two."""

from selection.scenarios.lookalikes import crowds, failures, logins, searches, streams

LOOKALIKES = {
    behaviour.__name__: behaviour
    for group in (crowds, streams, logins, failures, searches)
    for behaviour in group.BEHAVIOURS
}
