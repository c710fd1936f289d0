"""The plots of the report. Each takes a fit or a search result, and displays in a notebook."""

from hiertopics.report.diagram import structure
from hiertopics.report.page import passages
from hiertopics.report.plots import convergence, ranking, shares, states, transitions

__all__ = ["convergence", "passages", "ranking", "shares", "states", "structure", "transitions"]
