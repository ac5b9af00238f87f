"""Learn to predict a class or a number, and save the model

It prints which columns matter and which way they point, and scores on held-out
rows beside a linear model and the trivial guess. The model file holds the
training rows' ids, targets, kept columns and carried columns.

With --max-rows it stores only so many rows, and a Parquet file or folder may be
larger than memory. With --predictor, a Dask cluster reads it and grows the trees.

With --adapter it learns a better search over embeddings instead, from --target
or from --pairs, and stores the adapted rows for `similar`.

examples:
  farmetric fit train.csv --target species -o model.farm
  farmetric fit sales.xlsx --sheet 2024 --target churned --id customer \\
      --drop notes,email --max-features 5 --report report.html
  farmetric fit visits.csv --target cost --group patient
  farmetric fit sales.csv --target price --time sold --special floor=-9
  farmetric fit wine.data --no-header --target 1 -o wine.farm
  farmetric fit orders/ --target late --max-rows 100000 -o orders.farm
  farmetric fit /shared/orders --target late --max-rows 100000 \\
      --scheduler tcp://10.0.0.1:8786 --predictor -o orders.farm
  farmetric fit vectors.npy --adapter --target labels.npy -o search.farm
"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import ExitStack, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from os.path import expanduser
from typing import TYPE_CHECKING, Any

from farmetric._core.errors import InputError
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import note, say, status

if TYPE_CHECKING:
    from farmetric.apps.cli.facts import Facts
    from farmetric.apps.cli.training import LabelledTable

USAGE = "TABLE --target COLUMN [-o MODEL]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser, needs_target=False)
    add = parser.add_argument
    add("--positive", metavar="LABEL", help="the class to look for (of two, the rare one)")
    add(
        "--class-weight",
        type=_class_weight,
        metavar="WEIGHTS",
        help="what each class counts: balanced, or such as bad=10,good=1",
    )
    add("--weight", metavar="COLUMN", help="what each row counts")
    add("--group", metavar="COLUMN", help="hold out rows of one group, such as a patient, together")
    add(
        "--time",
        metavar="COLUMN",
        help="tune and score on the latest rows, and follow a trend; `row` is the file's order",
    )
    add("--no-trees", action="store_true", help="predict by column effects and neighbours alone")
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
        help="learn the metric alone on a Dask cluster, from Parquet",
    )
    add("--predictor", action="store_true", help="with --scheduler, learn the whole model instead")
    add = parser.add_argument_group("search over embeddings").add_argument
    add("--adapter", action="store_true", help="adapt a column of vectors, or the rows of a matrix")
    add(
        "--pairs",
        metavar="FILE",
        type=expanduser,
        help="learn from rows that are alike: two columns of ids, and perhaps a score",
    )
    add(
        "--n-components", type=shared.whole_number(1), metavar="N", help="shorten rows to N numbers"
    )


def _class_weight(text: str) -> str | dict[str, float]:
    if text == "balanced":
        return text
    pairs = (part.rpartition("=") for part in text.split(","))
    with suppress(ValueError):
        weights = {label.strip(): float(weight) for label, _, weight in pairs}
        if "" not in weights:
            return weights
    raise ArgumentTypeError(f"{text!r} is neither balanced nor pairs such as bad=10,good=1")


def run(options: Namespace) -> None:
    from farmetric._core.atomic import atomic_path
    from farmetric.apps.cli.output import check_columns, check_name

    if not options.adapter and (options.pairs or options.n_components):
        raise shared.UsageError("--pairs and --n-components are for embeddings. Add --adapter.")
    if not options.adapter and options.target is None:
        raise shared.UsageError("Missing --target. See `farmetric fit --help`.")
    if options.predictor and options.scheduler is None:
        raise shared.UsageError("--predictor is for a cluster. Add --scheduler, or leave it out.")
    check_columns(options.columns)
    check_name(options.output, "model.farm")
    check_name(options.report, "report.html")

    from farmetric import save
    from farmetric.apps.cli.cluster import fit_on_cluster

    evaluation = None
    if options.adapter:
        from farmetric.apps.cli.adapter import fit_adapter

        model, facts, notes = fit_adapter(options)
    elif options.scheduler is None or options.predictor:
        model, facts, notes, evaluation = _fit_predictor(options)
    else:
        model, facts, notes = fit_on_cluster(options)
    notes += options.warnings
    facts.attach(model)
    # Neither file replaces an older one until both are whole.
    with ExitStack() as files:
        if options.output is not None:
            save(model, files.enter_context(atomic_path(options.output)))
        if options.report is not None and evaluation is not None:
            from farmetric.apps.report import write_report

            status("Writing the report")
            page = files.enter_context(atomic_path(options.report))
            write_report(
                model, evaluation, page, target=facts.target, source=facts.source, notes=notes
            )
    (_tell_of_adapter if options.adapter else _tell)(model, facts, notes, options)


def _fit_predictor(options: Namespace) -> tuple[Any, "Facts", list[str], Any]:
    from farmetric.apps.cli.long_table import pieces_to_stream, read_long
    from farmetric.apps.cli.training import read_labelled

    pieces = pieces_to_stream(options)
    with read_long(pieces, options) if pieces else nullcontext(read_labelled(options)) as table:
        model = _estimator(table, options)
        weights, groups, time = (table.roles.get(role) for role in ("weight", "group", "time"))
        status(f"Learning from {table.facts.n_rows:,} rows")
        time = time.name if time is not None and time.name in table.X else time
        if table.drawn is None:
            model.fit(
                table.X, table.y, weights, groups, carry=table.carried(options.carry), time=time
            )
        else:
            # LightGBM prints a line of its own on a cluster, which would spoil --json.
            with redirect_stdout(None):
                model.fit(table.drawn, None, time=time)
            # The sample's gaps would hide a column that counts the rows.
            ids = model.columns_.index[model.columns_["kind"] == "id"]
            table.column_kinds = dict.fromkeys(ids, "id") | (table.column_kinds or {})
    table.adopt_id(model)

    from farmetric import assess
    from farmetric.workflows.summaries.verdicts import scores_of

    status("Learning again with some rows held out, for the score")
    # Only the test fit's predictions are looked at, so it weighs no columns.
    unfitted = _estimator(table, options)
    if not options.max_features:
        unfitted.effort = replace(unfitted.effort, importance_predictions=0, path_steps=1)
    try:
        evaluation = assess(
            unfitted,
            table.X,
            table.y,
            random_state=options.seed,
            sample_weight=weights,
            groups=groups,
            time=time,
            positive=options.positive,
        )
    except ValueError as error:
        if options.report is not None:
            raise InputError(f"{error} Or leave out --report, which needs that score.") from None
        note(str(error))
        return model, table.facts, [*table.notes, str(error)], None
    table.facts.held_out = scores_of(evaluation)
    return model, table.facts, table.notes, evaluation


def _estimator(table: "LabelledTable", options: Namespace) -> Any:
    import numpy as np

    from farmetric import FARMClassifier, FARMRegressor
    from farmetric.predictor.targets.classes.labels import find_class

    settings = {
        "max_features": options.max_features,
        "random_state": options.seed,
        "text_encoder": options.text_encoder,
        "text_prefix": options.text_prefix or "",
        "column_kinds": table.column_kinds,
        "special_values": table.special_values,
        "trees": not options.no_trees,
        "max_rows": options.max_rows,
    }
    if table.is_number:
        if options.positive is not None or options.class_weight is not None:
            raise shared.UsageError(
                "--positive and --class-weight are for classes, and the target is a number. Leave "
                "them out, or use --task classification."
            )
        return FARMRegressor(**settings)
    labels, weights = np.asarray(table.y.unique()), options.class_weight
    if options.positive is not None:
        table.facts.positive = str(labels[find_class(labels, options.positive)])
    if isinstance(weights, dict):
        weights = {labels.tolist()[find_class(labels, label)]: x for label, x in weights.items()}
    return FARMClassifier(class_weight=weights, positive=table.facts.positive, **settings)


def _tell_of_adapter(model: Any, facts: "Facts", notes: list[str], options: Namespace) -> None:
    from farmetric.apps.cli.adapter import describe_adapter, show_adapter
    from farmetric.apps.cli.output import print_json

    description = describe_adapter(model, facts)
    print_json(description | {"notes": notes}) if options.json else show_adapter(description)
    if options.output is None:
        note(shared.NOT_SAVED)
    else:
        say(
            f"Saved {options.output}. It holds the rows, so share it only as you would share those."
        )


def _tell(model: Any, facts: "Facts", notes: list[str], options: Namespace) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.apps.cli.description import (
        describe,
        origin,
        show_classes,
        show_columns,
        show_parts,
        tell_of_files,
    )
    from farmetric.apps.cli.output import print_json
    from farmetric.apps.cli.scores import show_held_out

    description = describe(model, facts)
    if options.json:
        print_json(description | {"notes": notes})
    else:
        what = "to predict" if description["task"] else "a metric for"
        terminal.line(f"Learned {what} {origin(description)}.")
        if description["classes"]:
            show_classes(description)
        show_columns(description)
        show_parts(description)
        show_held_out(facts)
        terminal.line()
    tell_of_files(description, options)
