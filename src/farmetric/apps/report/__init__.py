"""The report is one HTML file about a predictor or a metric, for a reader who is new to the method.

It is built in three steps. First the model and its evaluation become plain data: `summary` arranges
the columns and the scores, `confusion` the confusion matrix, and `examples` explains a few rows.
Then `figures` draws the pictures as SVG, with the plots in `charts`. Last, `page` fills the Jinja
files in ``templates/``, of which ``report.html.jinja`` includes one for each section.

The file has no script and loads nothing, so it works offline. Read `page` first.
"""

from farmetric.apps.report.page import write_report

__all__ = ["write_report"]
