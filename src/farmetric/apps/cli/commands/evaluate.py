"""Score a model on rows whose target is known

Use rows that the model was not fitted on. Classification gets accuracy,
balanced accuracy, log loss and a confusion matrix, and with a positive class
also AUC, and precision and recall by threshold. Regression gets RMSE, MAE, R²
and the coverage of the 90% prediction intervals.

For an adapter, TABLE holds queries and --pairs their relevance judgements. It
prints nDCG@10, recall@10 and MRR over all stored rows, raw and adapted.

examples:
  farmetric evaluate model.farm test.csv
  farmetric evaluate model.farm test.csv --target outcome --json
  farmetric evaluate model.farm test.csv --by region -o mistakes.xlsx
  farmetric evaluate search.farm queries.parquet --pairs judgements.csv
"""

from argparse import ArgumentParser, Namespace
from os.path import expanduser
from typing import TYPE_CHECKING

from farmetric._core.wording import format_class, format_count
from farmetric.apps.cli import options as shared
from farmetric.apps.cli.parser import build
from farmetric.workflows.job import Listener

if TYPE_CHECKING:
    from farmetric.storage.saved import SavedModel

USAGE = "MODEL TABLE"


def add_arguments(parser: ArgumentParser) -> None:
    shared.add_model(parser)
    shared.add_table(parser, "labelled rows, or queries")
    shared.add_target(parser)
    shared.add_positive(parser)
    parser.add_argument("--by", metavar="COLUMN", help="also score each subgroup of this column")
    parser.add_argument(
        "--pairs",
        metavar="FILE",
        type=expanduser,
        help="for an adapter: a query's id, a stored row's id, and optionally a relevance grade",
    )
    shared.add_id(parser)
    shared.add_output(
        parser,
        "write the misclassified rows, the rows outside their prediction interval, or each "
        "query's scores",
    )
    shared.add_bom(parser)
    shared.add_json(parser)


def run(options: Namespace, listener: Listener) -> None:
    """Score an adapter's search or a model's predictions."""
    from farmetric.apps.cli.output import check_table_path
    from farmetric.embeddings.model import Adapter
    from farmetric.workflows.models import open_model

    check_table_path(options.output)
    saved = open_model(options.model)
    if isinstance(saved.record, Adapter) or options.pairs is not None:
        _score_search(saved, options, listener)
    else:
        _score_predictions(saved, options, listener)


def _score_search(saved: "SavedModel", options: Namespace, listener: Listener) -> None:
    """Write any file of the queries' scores, and print their means."""
    from farmetric.apps.cli.output import is_standard_output, print_json, write_rows
    from farmetric.apps.cli.scores import show_search_scores
    from farmetric.workflows.evaluation import SearchEvaluationJob

    evaluation = build(SearchEvaluationJob, options, saved=saved).run(listener)
    if options.output is not None:
        is_piped = is_standard_output(options.output)
        write_rows([evaluation.queries], options.output, options.json and is_piped, options.bom)
        if is_piped:
            return
    if options.json:
        print_json(evaluation.to_dict() | {"notes": listener.warnings})
    else:
        show_search_scores(evaluation)


def _score_predictions(saved: "SavedModel", options: Namespace, listener: Listener) -> None:
    """Write any file of mistakes, and print the scores."""
    from farmetric.apps.cli.output import is_standard_output, print_json, write_rows
    from farmetric.apps.cli.scores import show_confusion, show_cutoffs, show_scores, show_subgroups
    from farmetric.workflows.evaluation import EvaluationJob

    result = build(EvaluationJob, options, saved=saved).run(listener)
    if options.output is not None:
        is_piped = is_standard_output(options.output)
        write_rows([result.mistakes()], options.output, options.json and is_piped, options.bom)
        if is_piped:
            return
    if options.json:
        print_json(result.to_dict() | {"notes": result.notes + listener.warnings})
        return

    summary = result.summary()
    evaluation = result.evaluation
    show_scores(summary, f"Scores on {format_count(summary.n_rows, 'row')}", result.target)
    if evaluation.confusion is not None:
        show_confusion(evaluation.confusion)
    if evaluation.cutoffs is not None:
        show_cutoffs(evaluation.cutoffs, format_class(result.target, evaluation.positive))
    if evaluation.subgroups is not None:
        show_subgroups(evaluation.subgroups)
