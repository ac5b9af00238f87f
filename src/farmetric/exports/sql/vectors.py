"""Read, multiply and write vectors in SQL, where each coordinate is a value of its own."""

from collections.abc import Sequence

from farmetric._core.arrays import Array
from farmetric._core.errors import InputError
from farmetric.exports.inputs import ExportInput
from farmetric.exports.sql.query import Query, literal
from farmetric.exports.sql.text import stripped_text
from farmetric.exports.values import Value

# PostgreSQL allows 1,664 columns in a step, which must hold a product's row and its result.
MAX_PRODUCT_COLUMNS = 1200
# This allows a full map of 384 dimensions. SQLite's planning is quadratic in it, and takes minutes.
MAX_PRODUCT_TERMS = 150_000


def parse_vector(query: Query, source: ExportInput) -> tuple[list[Value], Value]:
    """Return a column's coordinates, and a mask of the cells that have the right number of them.

    Each engine prints an array as a list in brackets or braces, and can index that as JSON.
    """
    text = stripped_text(query, query.column(source.name))
    numbers = query.sql("TRIM({0}, {1})", text, "[]{} ")
    is_well_formed = query.sql(
        "(LTRIM({0}, {1}) = '' AND LENGTH({0}) - LENGTH(REPLACE({0}, ',', '')) = {2})",
        numbers,
        "0123456789.eE+-, ",
        source.width - 1,
    )
    array = query.sql(
        "JSON(CASE WHEN {1} THEN '[' || {0} || ']' ELSE '[]' END)", numbers, is_well_formed
    )
    coordinates = [
        query.sql(f"CAST({{0}} ->> {index} AS DOUBLE PRECISION)", array, is_column=True)
        for index in range(source.width)
    ]
    return coordinates, is_well_formed


def multiply(query: Query, row: Sequence[Value], matrix: Array) -> list[Value]:
    """Evaluate ``row @ matrix``, with one expression for each column of the matrix."""
    n_inputs, n_outputs = matrix.shape
    if n_inputs + n_outputs > MAX_PRODUCT_COLUMNS or (matrix != 0).sum() > MAX_PRODUCT_TERMS:
        raise InputError(
            f"This distance maps {n_inputs:,} numbers to {n_outputs:,}, which is too many for SQL: "
            f"the limits are {MAX_PRODUCT_COLUMNS:,} for their sum and {MAX_PRODUCT_TERMS:,} "
            "non-zero weights. Export it as ONNX, or write vectors with `transform`."
        )
    doubles = [query.sql("CAST({0} AS DOUBLE PRECISION)", value, is_column=True) for value in row]
    products = []
    for weights in matrix.T.tolist():
        terms = [f"{{{i}}} * {literal(weight)}" for i, weight in enumerate(weights) if weight]
        template = _balanced_join(terms or ["{0} * 0"], "+")
        products.append(query.sql(template, *doubles, is_column=True))
    return products


def as_vector_text(query: Query, coordinates: Sequence[Value]) -> Value:
    """Write the coordinates as a text such as [0.5,-1.5], which is NULL if one of them is."""
    texts = [f"CAST({{{index}}} AS TEXT)" for index in range(len(coordinates))]
    numbers = _balanced_join(texts, "|| ',' ||")
    return query.sql(f"('[' || {numbers} || ']')", *coordinates)


def _balanced_join(terms: list[str], operator: str) -> str:
    """Join terms in a balanced tree of brackets, since engines limit an expression's depth."""
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    left = _balanced_join(terms[:half], operator)
    right = _balanced_join(terms[half:], operator)
    return f"({left} {operator} {right})"
