"""Which items of the TRIPOD+AI statement a report answers, and which only its authors can."""

from collections.abc import Collection

from spanfuse.reporting.block import Block
from spanfuse.reporting.clinical import COHORT, DECISIONS, FORMULA, SITES
from spanfuse.reporting.scores import HEADLINE

_METHODS = "Methods"
# The items, what they ask, and the section that answers them if the page has it.
_ITEMS = (
    ("1, 2", "A title and an abstract that name the study's kind, population and outcome", ""),
    ("3, 4", "The clinical need, the intended users, known inequalities, and the aims", ""),
    ("5, 6", "Where and when the data arose, who was eligible, and how they were treated", ""),
    ("7", "Cleaning and quality control before the data was read", ""),
    ("8, 9", "How the outcome and the predictors were chosen and measured, and any blinding", ""),
    ("10", "Why this many participants are enough", ""),
    ("11", "What was done with missing values", _METHODS),
    (
        "12a to 12c, 12e",
        "The split, the predictors' handling, the model, its validation and its measures",
        _METHODS,
    ),
    ("12d, 23b", "How performance varies among centres", SITES),
    ("12f, 13", "Any recalibration, and any weighting of classes", _METHODS),
    (
        "12g, 22",
        "The whole model, so that others can compute it: its formula, or else its saved file",
        FORMULA,
    ),
    ("14", "Fairness among social groups, whose scores an evaluation's by_group gives", ""),
    ("15", "What the model puts out, and how any threshold was set", DECISIONS),
    ("16", "How the validation data differs in setting and definitions", ""),
    (
        "17 to 19",
        "Ethics, funding, interests, protocol, registration, sharing, and patients' involvement",
        "",
    ),
    ("20a", "Who was excluded on the way to these rows", ""),
    ("20b, 20c, 21", "The participants' characteristics, and the numbers of rows and outcomes", COHORT),
    ("23a", "Performance with its intervals", HEADLINE),
    ("24", "Performance before and after any updating", ""),
    ("25 to 27", "Interpretation, limitations, use in practice, and next steps", ""),
)


def on_checklist(titles: Collection[str]) -> Block:
    """List the items, each with the section among these `titles` that answers it."""
    rows = [[*item, where if where in (*titles, _METHODS) else "the authors"] for *item, where in _ITEMS]
    return Block(
        "TRIPOD+AI",
        'The items of the "TRIPOD+AI statement: updated guidance for reporting clinical prediction models '
        'that use regression or machine learning methods" (Collins and others, 2024), in brief. A section '
        "gives the figures "
        "for an item. The reasons for each choice are still the authors' to give.",
        tables=[[["item", "asks for", "answered by"], *rows]],
    )
