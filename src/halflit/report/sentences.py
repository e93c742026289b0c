"""A run's two verdicts in words, for the terminal and the page."""

from typing import Any

COMPARED_LABELS = 10  # of a class; `halflit compare` needs more, to hide some
FEWEST_POINTS = 0.01  # a smaller difference would not show in whole percentages


def accuracy_sentence(summary: dict[str, Any]) -> str:
    accuracy = summary["accuracy"]
    if accuracy["estimate"] is None:
        return f"There is no estimate of accuracy: {accuracy['basis']}."
    rows = "the unlabelled rows" if summary["rows"]["unlabelled"] else "new rows"
    if summary["accuracy"].get("leaves_out_foreign"):
        rows += " that do not look foreign"
    return (
        f"Accuracy on {rows} is about {percent(accuracy['estimate'])} "
        f"(90% interval: {percent(accuracy['low'])} to {percent(accuracy['high'])}), from {accuracy['basis']}."
    )


def help_sentence(summary: dict[str, Any]) -> str:
    """Whether the unlabelled rows helped."""
    both, alone = summary["accuracy"], summary["labelled_only"]
    if not summary["rows"]["unlabelled"]:
        return "There were no unlabelled rows, so the model learnt from the labelled rows alone."
    if summary["settings"]["method"] == "supervised":
        return "The method supervised uses no unlabelled rows, so they made no difference to training."
    if both["estimate"] is None or alone["estimate"] is None:
        compare = "run `halflit compare`, or " if max(summary["labels"].values()) > COMPARED_LABELS else ""
        sentence = (
            f"This run cannot tell whether the unlabelled rows helped. To find out, {compare}"
            "fit again with `--method supervised` and score both on the same `--test` rows."
        )
    else:
        sentence = (
            f"{_judgement(both, alone)}: about {percent(both['estimate'])} with them, "
            f"and {percent(alone['estimate'])} from the labelled rows alone."
        )
    if summary["fell_back"]:
        sentence += " The run leant on the labels, as they spoke against the pool's clusters."
    return sentence


def percent(share: float) -> str:
    """Whole percentages, but rounding never claims all or none."""
    if 0.995 <= share < 1:
        return f"{min(share, 0.999):.1%}"
    return f"{max(share, 0.001):.1%}" if 0 < share <= 0.005 else f"{share:.0%}"


def _judgement(both: dict[str, float], alone: dict[str, float]) -> str:
    """The two estimates rest on the same few labels, so a difference is clear only outside both intervals."""
    gain = both["estimate"] - alone["estimate"]
    apart = all(not one["low"] <= other["estimate"] <= one["high"] for one, other in ((both, alone), (alone, both)))
    margin = (both["high"] - both["low"] + alone["high"] - alone["low"]) / 4  # the mean half-width
    if abs(gain) < FEWEST_POINTS or (not apart and abs(gain) < margin / 2):
        return "The labels cannot tell whether the unlabelled rows helped"
    how, what = "clearly" if apart else "probably", "better" if gain > 0 else "worse"
    return f"The unlabelled rows {how} made the model {what}"
