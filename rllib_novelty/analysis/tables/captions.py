"""What each table's numbers are. A caption stands on the page, and in the table's Markdown and LaTeX."""

from collections.abc import Sequence

from rllib_novelty.analysis.reading.group import Group, episodes_behind
from rllib_novelty.analysis.tables.digits import in_short, span_of
from rllib_novelty.analysis.tables.overview import BOLD_RULE

SOURCES = {
    "sampled evaluation": "an evaluation with sampled actions",
    "greedy evaluation": "an evaluation with greedy actions",
    "training": "the last training episodes, whose actions explore",
}


def terms(groups: Sequence[Group]) -> str:
    """How the scores of these groups were measured."""
    if not (scored := [group for group in groups if len(group.scores())]):
        return "No run has finished."
    methods: dict[str, dict[str, None]] = {}
    for group in scored:
        methods.setdefault(SOURCES[group.source], {})[group.label] = None
    ways = [f"{source} ({'; '.join(labels)})" if len(methods) > 1 else source for source, labels in methods.items()]
    steps, seeds = sorted(group.real_step for group in scored), sorted(len(group.scores()) for group in scored)
    commits = sorted({commit for group in scored for commit in group.shipped_commits})
    return (
        f"A seed's score is from {', or '.join(ways)}, at step {span_of(list(map(in_short, steps)))}. "
        f"Seeds: {span_of(list(map(str, seeds)))}. Episodes for each seed: {episodes_behind(scored)}."
    ) + (f" Shipped runs came with the package. Their commits: {', '.join(commits)}." if commits else "")


def captions(groups: Sequence[Group], tasks: Sequence[Group], lost: Sequence[str]) -> dict[str, str]:
    """By the table's name. `tasks` are the `groups` with one panel for each task, and `lost` the runs left out."""
    left_out = f" Planned runs that are missing or cannot be read: {len(lost)}." if lost else ""
    by_panel, by_task = terms(groups) + left_out, terms(tasks) + left_out
    overview = (
        "The mean final return with its standard error, and the IQM of the normalised scores with its 95% "
        f"interval. {by_task} {BOLD_RULE}"
    )
    return {
        "results": f"The final return as a mean and as an interquartile mean (IQM), with 95% intervals. {by_panel}",
        "overview": overview,
        "overview-by-task": overview,
        "wins": f"The share of episodes that are won, in %, with its standard error. {by_task} {BOLD_RULE}",
        "comparisons": (
            f"The probability that a random seed of one method beats one of another. A tie counts half. {by_panel}"
        ),
        "scores": "The values that count as a normalised score of 0 and of 1.",
        "aggregate": f"Normalised scores across the tasks, with 95% stratified bootstrap intervals. {by_task}",
        "improvement": (
            f"The probability that a run of one method beats a run of another on a random task. {by_task}"
        ),
        "funnel": "The share of the last training episodes that reach each stage, as a mean over the seeds.",
        "runs": "Each run as it ended, which may be after the step at which it is compared.",
        "export": (
            "What marl-eval.json has. marl-eval draws a curve's first point at step 0, even where it is a later "
            "one."
        ),
    }
