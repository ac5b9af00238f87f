"""Convert between units of one quantity, for cells that are not in their column's unit."""

from farmetric.data.tables.written.units import canonical_unit

# For each quantity, this maps a unit's spellings, separated by spaces, to its size. A unit with two
# common sizes, such as the ton or the gallon, is not listed.
_QUANTITIES = {
    "mass": {
        "mg": 1e-6,
        "g gram": 1e-3,
        "kg kilo kilogram": 1.0,
        "oz ounce": 0.45359237 / 16,
        "lb pound": 0.45359237,
    },
    "length": {
        "mm": 1e-3,
        "cm": 1e-2,
        "m metre meter": 1.0,
        "km": 1e3,
        "in inch": 0.0254,
        "ft foot": 0.3048,
        "yd yard": 0.9144,
        "mi mile": 1609.344,
    },
    "area": {"m2 sqm": 1.0, "ft2 sqft": 0.3048**2},
    "volume": {"ml": 1e-3, "cl": 1e-2, "l litre liter": 1.0},
    "duration": {
        "ms": 1e-3,
        "s sec second": 1.0,
        "min minute": 60.0,
        "h hr hour": 3600.0,
        "d day": 86_400.0,
        "wk week": 604_800.0,
    },
}
_UNITS = {
    spelling: (quantity, size)
    for quantity, sizes in _QUANTITIES.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split()
}


def conversion_factor(unit: str | None, into: str | None) -> float | None:
    """Return the factor that converts amounts in ``unit`` to the unit ``into``.

    Return None if the units are the same, if either is unknown, or if they measure different
    quantities.
    """
    if not unit or not into:
        return None
    source = canonical_unit(unit)
    target = canonical_unit(into)
    if source == target or source not in _UNITS or target not in _UNITS:
        return None
    source_quantity, source_size = _UNITS[source]
    target_quantity, target_size = _UNITS[target]
    return source_size / target_size if source_quantity == target_quantity else None
