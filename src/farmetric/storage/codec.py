"""Convert values to JSON and back, with their arrays set aside.

None, booleans, finite numbers and text are written as they are, and a tuple as a JSON list.
Anything else is an object whose "type" comes from a fixed table, so a file cannot name code to run.
"""

import datetime
import math
from collections.abc import Callable
from dataclasses import fields
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple, get_type_hints

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter, ValidationError

from farmetric._core.arrays import Array
from farmetric.storage.archive import PLAIN_KINDS
from farmetric.storage.layout import RECORDS


class UnstorableError(TypeError):
    """The value has no form in a model file."""


class _ValueType(NamedTuple):
    """It says how a value that is no record is split into items, and rebuilt from them."""

    kind: type
    to_items: Callable[[Any], Any]
    from_items: Callable[..., Any]


def _timestamp_items(value: pd.Timestamp) -> tuple[str, str | None]:
    # zoneinfo and pytz keep a zone's name under different attributes.
    zone = getattr(value.tz, "key", None) or getattr(value.tz, "zone", None)
    return value.isoformat(), zone


def _timestamp_from_items(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _iso_items(value: Any) -> tuple[str]:
    return (value.isoformat(),)


# The value types by their tags. Most of them occur only as class labels.
_VALUE_TYPES = {
    "float": _ValueType(float, lambda value: [repr(value)], float),
    "list": _ValueType(list, list, lambda *items: list(items)),
    "dict": _ValueType(dict, dict.items, lambda *pairs: dict(pairs)),
    "bytes": _ValueType(bytes, lambda value: [value.hex()], bytes.fromhex),
    "decimal": _ValueType(Decimal, lambda value: [str(value)], Decimal),
    "date": _ValueType(datetime.date, _iso_items, datetime.date.fromisoformat),
    "time": _ValueType(datetime.time, _iso_items, datetime.time.fromisoformat),
    "datetime": _ValueType(datetime.datetime, _iso_items, datetime.datetime.fromisoformat),
    "timestamp": _ValueType(pd.Timestamp, _timestamp_items, _timestamp_from_items),
    "period": _ValueType(
        pd.Period, lambda value: (str(value.start_time), value.freqstr), pd.Period
    ),
    "interval": _ValueType(
        pd.Interval, lambda value: (value.left, value.right, value.closed), pd.Interval
    ),
}
_TAG_OF_TYPE = {value_type.kind: tag for tag, value_type in _VALUE_TYPES.items()}
_TAG_OF_TYPE |= {kind: tag for tag, kind in RECORDS.items()}

_type_hints = cache(get_type_hints)


def encode(value: Any, arrays: list[Array], records: dict[int, int]) -> Any:
    """Return the JSON form of a value, or raise an `UnstorableError`.

    Its arrays are appended to ``arrays``, and referred to by position. ``records`` numbers the
    records written so far by their ``id``, so that one which several others hold is written once.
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
        return {"type": "array", "number": _add_array(value, arrays)}
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return {"type": "objects", "items": encode(tuple(value), arrays, records)}
    tag = _TAG_OF_TYPE.get(kind)
    if tag is None:
        raise UnstorableError(f"a model file cannot hold a {kind.__name__}")
    if tag in _VALUE_TYPES:
        items = tuple(_VALUE_TYPES[tag].to_items(value))
        return {"type": tag, "items": encode(items, arrays, records)}
    return _encode_record(value, tag, arrays, records)


def _add_array(array: Array, arrays: list[Array], *, sharing_bytes: int = 1 << 16) -> int:
    """Append an array to the list, and return its position.

    One of more than ``sharing_bytes`` is listed only once. That matters in a model of format 2,
    where two text encoders share their large arrays.
    """
    if array.nbytes > sharing_bytes:
        for number, listed in enumerate(arrays):
            if listed is array:
                return number
    arrays.append(array)
    return len(arrays) - 1


def _encode_record(
    record: Any, tag: str, arrays: list[Array], records: dict[int, int]
) -> dict[str, Any]:
    if id(record) in records:
        return {"type": "same", "number": records[id(record)]}
    number = len(records)
    records[id(record)] = number
    encoded_fields = {
        field.name: encode(getattr(record, field.name), arrays, records) for field in fields(record)
    }
    return {"type": tag, "number": number, "fields": encoded_fields}


def decode(node: Any, read_array: Callable[[int], Array], records: dict[int, Any]) -> Any:
    """Return the value that `encode` turned into this JSON node.

    ``read_array`` reads an array by its number, and ``records`` collects the records by theirs.
    """
    if isinstance(node, list):
        return tuple(decode(item, read_array, records) for item in node)
    if not isinstance(node, dict):
        return node
    tag = node["type"]
    if tag == "array":
        return read_array(node["number"])
    if tag == "same":
        return records[node["number"]]
    if tag == "objects":
        return np.fromiter(decode(node["items"], read_array, records), object)
    if tag in _VALUE_TYPES:
        return _VALUE_TYPES[tag].from_items(*decode(node["items"], read_array, records))
    if tag not in RECORDS:
        raise ValueError(f"it holds an unknown type, {tag!r}")
    return _decode_record(node, read_array, records)


def _decode_record(
    node: dict[str, Any], read_array: Callable[[int], Array], records: dict[int, Any]
) -> Any:
    tag = node["type"]
    values = {name: decode(field, read_array, records) for name, field in node["fields"].items()}
    for name, hint in _type_hints(RECORDS[tag]).items():
        if name in values:
            check_type(values[name], hint, f"{tag}.{name}")
    record = RECORDS[tag](**values)
    # The records of older files have no number, and nothing refers to them.
    records[node.get("number", -1)] = record
    return record


def check_type(value: Any, hint: Any, name: str) -> None:
    """Raise a ValueError that mentions ``name`` unless the value strictly matches the type hint."""
    try:
        _validator(hint).validate_python((value,))
    except ValidationError:
        raise ValueError(f"{name} has the wrong type") from None


@cache
def _validator(hint: Any) -> TypeAdapter[Any]:
    # The hint is wrapped in a tuple, since pydantic takes no settings for a bare dataclass.
    return TypeAdapter(tuple[hint], config=ConfigDict(strict=True, arbitrary_types_allowed=True))
