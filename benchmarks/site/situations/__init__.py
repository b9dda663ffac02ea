"""Each file has the attacks of one kind, and the honest traffic that looks like them."""

from benchmarks.site.situations import addressing, channels, floods, logins, scans

__all__ = ["addressing", "channels", "floods", "logins", "scans"]
