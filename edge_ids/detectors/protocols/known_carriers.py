"""Domains whose owners put data in names as a matter of course, and which no attacker can answer for."""

_REPUTATION = (
    *("avast.com", "barracudabrts.com", "cymru.com", "e5.sk", "eset.com", "mailshell.net", "mcafee.com"),
    *("opendns.com", "senderbase.org", "sophosxl.com", "sophosxl.net", "spameatingmonkey.net"),
    *("spamhaus.net", "spamhaus.org", "surbl.org", "trellix.com", "trendmicro.com", "uribl.com"),
    *("webcfs00.com", "webcfs03.com"),
)
_CONTENT_AND_MEASUREMENT = (
    *("a2z.com", "akstat.io", "ampproject.net", "cedexis-radar.net", "cedexis.com", "dnsleaktest.com"),
    *("doubleclick.net", "fbcdn.net", "footprintdns.com", "googlesyndication.com", "googlevideo.com"),
    *("gstatic.com", "imrworldwide.com", "nflxso.net", "nflxvideo.net", "online-metrix.net", "plex.direct"),
)
KNOWN_CARRIERS = frozenset((*_REPUTATION, *_CONTENT_AND_MEASUREMENT))
