"""One HTML file on a classifier, built in three steps: summary data, figures, templates."""

from farmetric.report.page import write_report

__all__ = ["write_report"]
