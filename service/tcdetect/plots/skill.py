"""Precision against recall, and reliability."""

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tcdetect.evaluation.curves import Ranking, precision_recall, reliability
from tcdetect.plots.canvas import MUTED, RULE, Canvas, name_panel
from tcdetect.plots.palette import RAMPS
from tcdetect.wording import counted

_COLOURS = {"cyclone_probability": "#7238f5", "probability": "#0b8fa8"}


def skill_figure(rankings: dict[str, Ranking], name: str) -> Figure:
    canvas = Canvas("Skill at every threshold", name, (4.4, 4.2), columns=2)
    curve_axes, reliability_axes = canvas.panels
    reliability_axes.plot([0, 1], [0, 1], color=RULE, linestyle="--")
    keys = []
    for variable, ranking in rankings.items():
        label, colour = RAMPS[variable].label, _COLOURS[variable]
        curve, bands = precision_recall(ranking), reliability(ranking)
        curve_axes.plot(curve["recall"], curve["precision"], ".-", color=colour, markersize=3)
        reliability_axes.plot(bands["forecast"], bands["observed"], "o-", color=colour, markersize=4)
        keys.append(
            Line2D([], [], color=colour, label=f"{label} ({counted(len(ranking.targets), 'target')})")
        )
    for axes, title, across, up in (
        (curve_axes, "Precision and recall", "Recall (POD)", "Precision (1 − FAR)"),
        (reliability_axes, "Reliability", "Probability given", "Share that was true"),
    ):
        name_panel(axes, title)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        axes.set_xlabel(across, size=9, color=MUTED)
        axes.set_ylabel(up, size=9, color=MUTED)
        axes.grid(color=RULE, linewidth=0.5)
    canvas.add_legend(keys)
    return canvas.figure
