"""Dicts as TOML. Keys keep their order, which is that of a model's fields, and have a line each for errors to show."""

import json
import numbers
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._errors import ConfigError
from ._values import as_array

#: Deeper than any config, and so a sign of a dict that holds itself.
MAX_DEPTH = 32
#: The most numbers of an array that is written out as a list.
MAX_LISTED = 100_000

#: Is given each dotted key and its value, and returns what to write for that.
Substitute = Callable[[str, Any], Any]


def unchanged(key: str, value: Any) -> Any:
    return value


def document(config: Mapping[str, Any], substitute: Substitute = unchanged) -> str:
    def lines(table: Mapping[str, Any], prefix: str) -> str:
        return "".join(f"{entry(name, value, prefix, substitute, 0)}\n" for name, value in table.items())

    tables = {name: value for name, value in config.items() if isinstance(value, Mapping)}
    top = lines({name: value for name, value in config.items() if name not in tables}, "")
    return top + "".join(f"\n[{key_text(name)}]\n{lines(table, f'{name}.')}" for name, table in tables.items())


def entry(name: str, value: Any, prefix: str, substitute: Substitute, depth: int) -> str:
    return f"{key_text(name)} = {inline(prefix + name, value, substitute, depth)}"


def inline(key: str, value: Any, substitute: Substitute, depth: int = 0) -> str:
    if depth > MAX_DEPTH:
        raise ConfigError(f"`{key[:60]}` is nested more than {MAX_DEPTH} deep")
    value = substitute(key, value)
    if hasattr(value, "__array__"):
        if np.size(value) > MAX_LISTED:
            raise ConfigError(f"`{key}` cannot be an array of shape {np.shape(value)}; a field's goes under `initial`")
        value = np.asanyarray(value).tolist()
    match value:
        case bool():
            return str(value).lower()
        case numbers.Integral() if abs(int(value)) < 2**63:
            return str(int(value))
        case str() | os.PathLike():
            return quoted(os.fsdecode(value))
        case Mapping():
            entries = (entry(name, item, f"{key}.", substitute, depth + 1) for name, item in value.items())
            return "{ " + ", ".join(entries) + " }"
        case Sequence() if not isinstance(value, bytes | bytearray):
            items = (inline(f"{key}[{n}]", item, substitute, depth + 1) for n, item in enumerate(value))
            return "[" + ", ".join(items) + "]"
        case numbers.Number():
            return repr(float(as_array(key, value)))
    raise ConfigError(f"`{key}` must be a number, a text, a list, a dict or an array, not {type(value).__name__}")


def key_text(name: object) -> str:
    if not isinstance(name, str):
        raise ConfigError(f"a key must be a text, not {name!r}")
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else quoted(name)


def quoted(text: str) -> str:
    """JSON's escapes are TOML's, which also has one for DEL."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")
