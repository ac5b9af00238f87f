"""Values as JSON, with their arrays set aside.

None, booleans, finite numbers, text and tuples are JSON's own. Anything else is an object whose
"type" comes from a fixed table, so a file cannot name code to run.
"""

import datetime
import math
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from functools import cache
from typing import Any, get_type_hints

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter, ValidationError

from farmetric._core.arrays import Array
from farmetric.storage.archive import PLAIN_KINDS
from farmetric.storage.layout import RECORDS

_SHARED_BYTES = 1 << 16


class UnstorableError(TypeError):
    """The value has no form in a model file."""


def _instant(value: pd.Timestamp) -> tuple[str, str | None]:
    zone = getattr(value.tz, "key", None) or getattr(value.tz, "zone", None)
    return value.isoformat(), zone


def _timestamp(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _iso(value: Any) -> tuple[str]:
    return (value.isoformat(),)


# By tag: the type, how to take a value apart, and how to put it together. These are mostly labels.
_SIMPLE: dict[str, tuple[type, Callable[[Any], Any], Callable[..., Any]]] = {
    "float": (float, lambda x: [repr(x)], float),
    "list": (list, list, lambda *items: list(items)),
    "dict": (dict, dict.items, lambda *pairs: dict(pairs)),
    "bytes": (bytes, lambda x: [x.hex()], bytes.fromhex),
    "decimal": (Decimal, lambda x: [str(x)], Decimal),
    "date": (datetime.date, _iso, datetime.date.fromisoformat),
    "time": (datetime.time, _iso, datetime.time.fromisoformat),
    "datetime": (datetime.datetime, _iso, datetime.datetime.fromisoformat),
    "timestamp": (pd.Timestamp, _instant, _timestamp),
    "period": (pd.Period, lambda x: (str(x.start_time), x.freqstr), pd.Period),
    "interval": (pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
}
_TAGS = {entry[0]: tag for tag, entry in _SIMPLE.items()} | {k: t for t, k in RECORDS.items()}


def encode(value: Any, arrays: list[Array], records: dict[int, int]) -> Any:
    """The JSON form of a value. Its arrays are appended to ``arrays``, and named by position.

    ``records`` numbers those written so far, so that one which several others hold is written once.
    """
    if isinstance(value, np.generic) and value.dtype.kind in "biufSU":
        value = value.item()
    kind = type(value)
    # JSON writes a member of an IntEnum or a StrEnum as the value that it equals.
    if value is None or isinstance(value, int | str) or (kind is float and math.isfinite(value)):
        return value
    if kind is tuple:
        return [encode(item, arrays, records) for item in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in PLAIN_KINDS:
        # In a model of format 2, two encoders of text share their arrays, which are large.
        known = enumerate(arrays if value.nbytes > _SHARED_BYTES else ())
        number = next((at for at, each in known if each is value), len(arrays))
        arrays[number : number + 1] = [value]
        return {"type": "array", "number": number}
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return {"type": "objects", "items": encode(tuple(value), arrays, records)}
    tag = _TAGS.get(kind)
    if tag is None:
        raise UnstorableError(f"a model file cannot hold a {kind.__name__}")
    if tag in _SIMPLE:
        return {"type": tag, "items": encode(tuple(_SIMPLE[tag][1](value)), arrays, records)}
    if id(value) in records:
        return {"type": "same", "number": records[id(value)]}
    number = records[id(value)] = len(records)
    parts = {
        field.name: encode(getattr(value, field.name), arrays, records) for field in fields(value)
    }
    return {"type": tag, "number": number, "fields": parts}


def decode(node: Any, array: Callable[[int], Array], records: dict[int, Any]) -> Any:
    """The inverse of `encode`, given a function that reads an array by its number."""
    if isinstance(node, list):
        return tuple(decode(item, array, records) for item in node)
    if not isinstance(node, dict):
        return node
    tag = node["type"]
    if tag == "array":
        return array(node["number"])
    if tag == "same":
        return records[node["number"]]
    if tag == "objects":
        return np.fromiter(decode(node["items"], array, records), object)
    if tag in _SIMPLE:
        return _SIMPLE[tag][2](*decode(node["items"], array, records))
    if tag not in RECORDS:
        raise ValueError(f"it holds an unknown type, {tag!r}")
    parts = {name: decode(part, array, records) for name, part in node["fields"].items()}
    for name, hint in _hints(RECORDS[tag]).items():
        if name in parts:
            check_type(parts[name], hint, f"{tag}.{name}")
    record = records[node.get("number", -1)] = RECORDS[tag](**parts)
    return record


_hints = cache(get_type_hints)


def check_type(value: Any, hint: Any, name: str) -> None:
    try:
        _validator(hint).validate_python((value,))
    except ValidationError:
        raise ValueError(f"{name} has the wrong type") from None


@cache
def _validator(hint: Any) -> TypeAdapter[Any]:
    # In a tuple, since pydantic takes no settings for a bare dataclass.
    return TypeAdapter(tuple[hint], config=ConfigDict(strict=True, arbitrary_types_allowed=True))
