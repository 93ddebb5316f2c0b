"""A crash in a form to give to others.

Each function first removes personal details. `names=True` keeps home folders and user and host
names; `values=True` keeps the values of variables. Secrets are always masked.
"""

from lastgasp.report.event import sentry_event
from lastgasp.report.issue import markdown
from lastgasp.report.page import html, html_list

__all__ = ["html", "html_list", "markdown", "sentry_event"]
