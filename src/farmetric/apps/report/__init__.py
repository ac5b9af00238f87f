"""One HTML file on a classifier, built in three steps: summary data, figures, templates."""

from farmetric.apps.report.page import write_report

__all__ = ["write_report"]
