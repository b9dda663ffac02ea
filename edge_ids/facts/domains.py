"""The registered domain of a name, by the Public Suffix List."""

from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList()  # the copy in the package; 50 ms and 3 MB, so not before a name is seen


@lru_cache(1024)
def registered_domain(name: str) -> str:
    """`example.co.uk` for `a.b.example.co.uk`. A name that is no longer than its suffix is its own."""
    return _suffixes().privatesuffix(name) or name.lower()


def has_public_suffix(name: str) -> bool:
    return _suffixes().publicsuffix(name, accept_unknown=False) is not None
