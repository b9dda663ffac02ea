"""The registered domain of a name, by the Public Suffix List."""

from functools import cache, lru_cache

from publicsuffixlist import PublicSuffixList


@cache
def _suffixes(is_international: bool) -> PublicSuffixList:
    """The copy in the package, read when a name is seen. Its "xn--" forms take 20 ms more."""
    return PublicSuffixList(accept_encoded_idn=is_international)


@lru_cache(1024)
def registered_domain(name: str) -> str:
    """`example.co.uk` for `a.b.example.co.uk`. A name that is no longer than its suffix is its own."""
    return _suffixes_for(name).privatesuffix(name) or name.lower()


def has_public_suffix(name: str) -> bool:
    return _suffixes_for(name).publicsuffix(name, accept_unknown=False) is not None


def _suffixes_for(name: str) -> PublicSuffixList:
    return _suffixes("xn--" in name.lower())
