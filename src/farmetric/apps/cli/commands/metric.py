"""Learn the paper's metric alone: column weights, and their relations

It prints the kept columns with their weights, the strongest relations, and the
held-out 3-NN error beside the Euclidean one. A numeric target is learned by its
fifths. The model serves `transform`, `similar`, `inspect` and `report`, and its
file holds the training rows' ids, targets, kept columns and carried columns.

examples:
  farmetric metric genes.csv --target tumour -o genes.farm --report genes.html
  farmetric metric genes.csv --target tumour --resamples 100 --columns list.csv
  farmetric metric wines.csv --id name --triplets tastings.csv --penalty l1
"""

from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from os.path import expanduser
from typing import TYPE_CHECKING, Any

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.messages import status

if TYPE_CHECKING:
    from farmetric.apps.cli.training import LabelledTable

USAGE = "TABLE --target COLUMN [-o MODEL]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser, needs_target=False)
    add = parser.add_argument
    add(
        "--triplets",
        metavar="FILE",
        type=expanduser,
        help="in place of a target, three columns of ids: a row, one nearer to it, one farther",
    )
    add(
        "--pairs",
        metavar="FILE",
        type=expanduser,
        help="in place of a target, rows that are alike: two columns of ids, and perhaps a score",
    )
    add("--tune", action="store_true", help="choose the penalty on the weights by validation")
    add(
        "--variant",
        choices=["combined", "full", "weights"],
        default="combined",
        help="measure with diag(w) M diag(w), with M alone, or with w alone (combined)",
    )
    add(
        "--penalty",
        choices=["frobenius", "l1", "nuclear"],
        default="frobenius",
        help="on M: l1 favours few relations, and nuclear a low rank (frobenius)",
    )
    add("--group", metavar="COLUMN", help="hold out rows of one group, such as a patient, together")
    add(
        "--resamples",
        type=shared.whole_number(1),
        metavar="N",
        help="fit again on N random halves, and say how often each column is kept",
    )
    shared.add_carry(parser, "store this column for `similar` to show and filter by")
    shared.add_output(parser, "save the model, by convention as NAME.farm")
    add("--report", metavar="FILE", type=shared.output_path, help="also write an HTML report")
    shared.add_columns(parser)
    shared.add_json(parser)


def run(options: Namespace) -> None:
    from farmetric._core.atomic import atomic_path
    from farmetric.apps.cli.output import check_columns, check_name

    sources = options.target, options.triplets, options.pairs
    if sum(each is not None for each in sources) != 1:
        raise shared.UsageError("Give one of --target COLUMN, --triplets FILE and --pairs FILE.")
    if options.target is None and options.task is not None:
        raise shared.UsageError("--task describes a target, and there is none. Leave it out.")
    check_columns(options.columns)
    check_name(options.output, "model.farm")
    check_name(options.report, "report.html")

    from farmetric import save
    from farmetric.apps.cli.training import read_labelled

    table = read_labelled(options)
    model, facts = _fit(table, options), table.facts
    notes = table.notes + options.warnings
    facts.attach(model)
    # Neither file replaces an older one until both are whole.
    with ExitStack() as files:
        if options.output is not None:
            save(model, files.enter_context(atomic_path(options.output)))
        if options.report is not None:
            from farmetric.apps.report import write_report

            page = files.enter_context(atomic_path(options.report))
            write_report(model, None, page, target=facts.target, source=facts.source, notes=notes)
    _tell(model, table, notes, options)


def _fit(table: "LabelledTable", options: Namespace) -> Any:
    from farmetric import FARMMetric
    from farmetric.apps.cli.comparisons import read_pairs, read_triplets

    model = FARMMetric(
        tune=options.tune,
        max_features=options.max_features,
        metric_penalty=options.penalty,
        variant=options.variant,
        n_resamples=options.resamples,
        task="regression" if table.is_number else "classification",
        column_kinds=table.column_kinds,
        special_values=table.special_values,
        text_encoder=options.text_encoder,
        text_prefix=options.text_prefix or "",
        random_state=options.seed,
    )
    X, more = table.X, {"groups": table.roles.get("group"), "carry": table.carried(options.carry)}
    status(f"Learning from {len(X):,} rows")
    if options.triplets is not None:
        model.fit_triplets(X, read_triplets(options.triplets, X.index, table.notes), **more)
    elif options.pairs is not None:
        model.fit_pairs(X, *read_pairs(options.pairs, X.index, table.notes), **more)
    else:
        model.fit(X, table.y, **more)
    table.adopt_id(model)
    return model


def _tell(model: Any, table: "LabelledTable", notes: list[str], options: Namespace) -> None:
    from farmetric.apps.cli import terminal
    from farmetric.apps.cli.description import describe, origin, show_classes, tell_of_files
    from farmetric.apps.cli.metric import show_metric
    from farmetric.apps.cli.output import print_json

    description = describe(model, table.facts)
    if options.json:
        print_json(description | {"notes": notes})
    else:
        terminal.line(f"Learned a metric {'for ' * bool(options.target)}{origin(description)}.")
        if description["classes"]:
            show_classes(description)
        show_metric(description)
        terminal.line()
    tell_of_files(description, options)
