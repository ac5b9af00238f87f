"""Fit a classification or regression model, and save it

It prints each column's importance and direction, and hold-out scores beside a
linear model and a majority-class or mean baseline. The model file holds the
training rows' ids, targets, kept columns and carried columns.

With --max-rows it stores at most N rows, and a Parquet file or folder may be
larger than memory. With --scheduler, a Dask cluster reads it and grows the
trees.

With --adapter it learns a better search over embeddings instead, from --target
or from --pairs, and stores the adapted rows for `similar`. With --queries,
TABLE holds the documents, and each pair is a query, a document and optionally a
grade.

examples:
  farmetric fit train.csv --target species -o model.farm
  farmetric fit sales.xlsx --sheet 2024 --target churned --id customer \\
      --drop notes,email --max-features 5 --report report.html
  farmetric fit visits.csv --target cost --group patient
  farmetric fit sales.csv --target price --time sold --special floor=-9
  farmetric fit wine.data --no-header --target 1 -o wine.farm
  farmetric fit orders/ --target late --max-rows 100000 -o orders.farm
  farmetric fit /shared/orders --target late --max-rows 100000 \\
      --scheduler tcp://10.0.0.1:8786 -o orders.farm
  farmetric fit vectors.npy --adapter --target labels.npy -o search.farm
  farmetric fit documents.parquet --adapter --queries queries.parquet \\
      --pairs judgements.csv -o search.farm
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from os.path import expanduser

from farmetric._core.errors import UsageError
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener, refuse_beside

USAGE = "TABLE --target COLUMN [-o MODEL]"
_NOT_FOR_ADAPTERS = (
    "no_trees",
    "max_features",
    "report",
    "positive",
    "class_weight",
    "text_encoder",
    "text_prefix",
    "columns",
    "scheduler",
    "max_rows",
)


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser, needs_target=False)
    add = parser.add_argument
    add("--positive", metavar="LABEL", help="the positive class (of two, the minority class)")
    add(
        "--class-weight",
        type=_class_weight,
        metavar="WEIGHTS",
        help="class weights: balanced, or such as bad=10,good=1",
    )
    add("--weight", metavar="COLUMN", help="the column of sample weights")
    add(
        "--group", metavar="COLUMN", help="keep each group's rows, such as a patient's, in one fold"
    )
    add(
        "--time",
        metavar="COLUMN",
        help="validate on the latest rows, and model a trend; `row` is the file's order",
    )
    add(
        "--no-trees",
        action="store_true",
        help="no boosted trees: only neighbours and column effects (an additive model)",
    )
    shared.add_carry(parser, "store this column for `similar` to show and filter by")
    shared.add_output(parser, "save the model, by convention as NAME.farm")
    parser.add_argument(
        "--report", metavar="FILE", type=shared.output_path, help="also write an HTML report"
    )
    shared.add_columns(parser)
    shared.add_json(parser)
    add = parser.add_argument_group("long tables").add_argument
    add(
        "--max-rows",
        type=shared.whole_number(2),
        metavar="N",
        help="store at most N rows as neighbours; the trees still learn from all",
    )
    add(
        "--scheduler",
        metavar="ADDRESS",
        help="read Parquet and grow the trees on a Dask cluster",
    )
    add = parser.add_argument_group("search over embeddings").add_argument
    add("--adapter", action="store_true", help="adapt a column of vectors, or the rows of a matrix")
    add(
        "--pairs",
        metavar="FILE",
        type=expanduser,
        help="learn from similar pairs: two columns of ids, and optionally a score",
    )
    add(
        "--queries",
        metavar="FILE",
        type=expanduser,
        help="the embeddings of the queries, which the first column of --pairs names",
    )
    add(
        "--n-components",
        type=shared.whole_number(1),
        metavar="N",
        help="reduce the embeddings to N dimensions",
    )


def _class_weight(text: str) -> str | dict[str, float]:
    """Parse "balanced", or pairs such as ``bad=10,good=1``."""
    if text == "balanced":
        return text
    pairs = (part.rpartition("=") for part in text.split(","))
    with suppress(ValueError):
        weights = {label.strip(): float(weight) for label, _, weight in pairs}
        if "" not in weights:
            return weights
    raise ArgumentTypeError(f"{text!r} is neither balanced nor pairs such as bad=10,good=1")


def run(options: Namespace, listener: Listener) -> None:
    """Fit an adapter or a predictor, save it, and describe it."""
    if options.adapter:
        _fit_adapter(options, listener)
    else:
        _fit_predictor(options, listener)


def _fit_predictor(options: Namespace, listener: Listener) -> None:
    if options.pairs or options.queries or options.n_components:
        raise UsageError("--pairs, --queries and --n-components are for embeddings. Add --adapter.")
    if options.target is None:
        raise UsageError("Missing --target. See `farmetric fit --help`.")

    # The checks above come first, so that a mistake does not wait for these imports.
    from farmetric.apps.cli.fit_files import FitFiles
    from farmetric.apps.cli.output import print_json
    from farmetric.workflows.fitting.predictor import PredictorJob

    files = build(FitFiles, options)
    has_report = options.report is not None
    job = build(PredictorJob, options, trees=not options.no_trees, requires_score=has_report)
    result = job.run(listener)
    notes = result.notes + listener.warnings
    files.save(result, notes, listener)

    from farmetric.apps.cli import description, terminal
    from farmetric.apps.cli.scores import show_held_out

    summary = result.summary()
    if options.json:
        print_json(summary.to_dict() | {"notes": notes})
    else:
        terminal.line(f"Learned to predict {description.training_phrase(summary)}.")
        description.show_classes(summary)
        description.show_columns(summary)
        description.show_parts(summary)
        show_held_out(summary, job.effort)
        terminal.line()
    files.finish(summary, listener)


def _fit_adapter(options: Namespace, listener: Listener) -> None:
    from farmetric.apps.cli.fit_files import FitFiles
    from farmetric.apps.cli.output import print_json
    from farmetric.workflows.fitting.adapter import AdapterJob

    files = build(FitFiles, options)
    refuse_beside("adapter", **{name: getattr(options, name) for name in _NOT_FOR_ADAPTERS})
    result = build(AdapterJob, options).run(listener)
    notes = result.notes + listener.warnings
    files.save(result, notes, listener)

    from farmetric.apps.cli.description import show_adapter

    summary = result.summary()
    if options.json:
        print_json(summary.to_dict() | {"notes": notes})
    else:
        show_adapter(summary)
    files.finish(summary, listener)
