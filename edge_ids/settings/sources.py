"""Reads the three layers of settings and says exactly where a bad one stands."""

import io
import os
import tomllib
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import webencodings

from edge_ids.errors import EdgeIdsError
from edge_ids.settings import values
from edge_ids.settings.schema import OPTIONS, Settings

SYSTEM_FILE = Path("/etc/edge-ids/config.toml")
VARIABLE_PREFIX = "EDGE_IDS_"
MAX_FILE_BYTES = 1 << 20
_PLURALS = {f"{name}s": name for name in ("interface", "home_network", "trusted_server", "device_name")}
_SECTIONS = {"ignore": "[[ignore]]", "device_name": "[device_name]"}


@dataclass(frozen=True)
class Sources:
    """What the command line said. `load` reads the file and the variables anew each time."""

    config: Path | None = None
    flags: dict[str, Any] = field(default_factory=dict)  # already parsed

    def file(self) -> Path | None:
        named = self.config or os.environ.get(f"{VARIABLE_PREFIX}CONFIG")
        if named:
            return Path(named)
        return SYSTEM_FILE if SYSTEM_FILE.exists() else None

    def load(self) -> Settings:
        file = self.file()
        merged = (_from_file(file) if file else {}) | _from_variables() | self.flags
        return Settings(**{name: value for name, value in merged.items() if value is not None})


def read_text(path: Path) -> str:
    """A small file in UTF-8, or as its byte-order mark says. Other bytes survive as surrogate escapes."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise EdgeIdsError(f"Cannot read {path}: {error.strerror}; check its name and owner.") from error
    if len(content) > MAX_FILE_BYTES:
        raise EdgeIdsError(f"{path} is over the limit of 1 MB for settings; check that it is the right file.")
    unreadable = EdgeIdsError(f"{path} is not text in UTF-8, or in UTF-16 with its mark; save it as UTF-8.")
    try:
        text: str = webencodings.decode(content, "utf-8", errors="surrogateescape")[0]
    except UnicodeError:
        raise unreadable from None
    if "\0" in text:
        raise unreadable
    return io.StringIO(text, newline=None).read()


def parse_setting(name: str, value: object) -> Any:
    """An empty value gives None, which puts a setting of a lower layer back to its default."""
    return None if value == "" else OPTIONS[name].parse(value)


def _parse(name: str, value: object, place: str) -> Any:
    try:
        return parse_setting(name, value)
    except ValueError as error:
        raise EdgeIdsError(f"{place}: {str(error).removesuffix('.')}.".replace("?.", "?")) from None


def _setting_name(typed: str) -> str:
    name = values.key(typed)
    return _PLURALS.get(name, name)


def _from_variables() -> dict[str, Any]:
    found = {}
    for variable, value in os.environ.items():
        if not variable.startswith(VARIABLE_PREFIX):
            continue
        name = _setting_name(variable.removeprefix(VARIABLE_PREFIX))
        if name in OPTIONS:
            found[name] = _parse(name, value, variable)
        # Only near misses are refused: other tools, such as Kubernetes, set variables with this prefix.
        elif close := get_close_matches(name, OPTIONS, 1, cutoff=0.8):
            raise EdgeIdsError(f"{variable} is no setting; did you mean {VARIABLE_PREFIX}{close[0].upper()}?")
    return found


def _from_file(path: Path) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for typed, value in _read_toml(path).items():
        name = _setting_name(typed)
        if isinstance(value, dict) and name not in _SECTIONS:
            raise EdgeIdsError(
                f"{path} has a section [{typed}], but only {' and '.join(_SECTIONS.values())} are; "
                'write settings at the top, such as mqtt = "mqtt://broker".'
            )
        if name not in OPTIONS:
            raise EdgeIdsError(f"{path}: '{typed}' is no setting; {values.suggestion(name, OPTIONS)}")
        if name in found:
            raise EdgeIdsError(f"{path} sets '{name}' twice; remove one.")
        if name in _SECTIONS:
            _refuse_settings_inside(_SECTIONS[name], path, value)
        parsed = _parse(name, value, f"{path}, '{typed}'")
        found[name] = path.absolute().parent / parsed if isinstance(parsed, Path) else parsed
    return found


def _refuse_settings_inside(section: str, path: Path, tables: object) -> None:
    for table in tables if isinstance(tables, list) else [tables]:
        for typed in table if isinstance(table, dict) else ():
            if _setting_name(typed) in OPTIONS:
                raise EdgeIdsError(
                    f"{path}: '{typed}' stands below {section}, so it is read as part of that section; "
                    "move it above the first section."
                )


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page
    try:
        return tomllib.loads(text + "\n")
    except (ValueError, RecursionError) as error:
        raise EdgeIdsError(
            f'{path} is not valid TOML: {error}; write each setting once, as key = "text", '
            "with straight quotes and a decimal point, and put a key that is a MAC in quotes."
        ) from None
