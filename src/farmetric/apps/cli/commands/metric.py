"""Learn the paper's metric alone: column weights, and their relations

It prints the kept columns with their weights, the strongest relations, and the
held-out 3-NN error beside the Euclidean one. A numeric target is binned into
quintiles. The model supports `transform`, `similar`, `inspect` and `report`,
and its file holds the training rows' ids, targets, kept columns and carried
columns.

With --scheduler, a Dask cluster learns a plain FARM from the classes and the
numeric columns of a Parquet table. That model holds no rows and has no score.

examples:
  farmetric metric genes.csv --target tumour -o genes.farm --report genes.html
  farmetric metric matrix.tsv --transpose --target samples.csv:tumour
  farmetric metric genes.csv --target tumour --resamples 100 --columns list.csv
  farmetric metric wines.csv --id name --triplets tastings.csv --penalty l1
  farmetric metric /shared/rows --target label --scheduler tcp://10.0.0.1:8786
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser

from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener, refuse_beside

USAGE = "TABLE --target COLUMN [-o MODEL]"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_training(parser, needs_target=False)
    add = parser.add_argument
    add(
        "--triplets",
        metavar="FILE",
        type=expanduser,
        help="in place of a target, three columns of ids: anchor, nearer row, farther row",
    )
    add(
        "--pairs",
        metavar="FILE",
        type=expanduser,
        help="in place of a target, similar pairs: two columns of ids, and optionally a score",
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
    add(
        "--group", metavar="COLUMN", help="keep each group's rows, such as a patient's, in one fold"
    )
    add(
        "--resamples",
        type=shared.whole_number(1),
        metavar="N",
        help="list the columns that stability selection picks, in N fits to random halves",
    )
    add("--scheduler", metavar="ADDRESS", help="learn a plain FARM on a Dask cluster, from Parquet")
    shared.add_carry(parser, "store this column for `similar` to show and filter by")
    shared.add_output(parser, "save the model, by convention as NAME.farm")
    add("--report", metavar="FILE", type=shared.output_path, help="also write an HTML report")
    shared.add_columns(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Fit the metric, save it, and describe it."""
    from farmetric.apps.cli.fit_files import FitFiles
    from farmetric.apps.cli.output import print_json
    from farmetric.workflows.fitting.metric import MetricJob

    job = build(MetricJob, options)
    if job.scheduler is not None:
        refuse_beside("scheduler", report=options.report)
    files = build(FitFiles, options)
    result = job.run(listener)
    notes = result.notes + listener.warnings
    files.save(result, notes, listener)

    from farmetric.apps.cli import description, terminal

    summary = result.summary()
    if options.json:
        print_json(summary.to_dict() | {"notes": notes})
    else:
        learned = "a metric for" if options.target else "a metric"
        terminal.line(f"Learned {learned} {description.training_phrase(summary)}.")
        description.show_classes(summary)
        description.show_columns(summary)
        description.show_metric(summary)
        terminal.line()
    files.finish(summary, listener)
