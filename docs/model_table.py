"""Rewrites the table at the end of pretrained.md from the cards: python docs/model_table.py"""

from pathlib import Path

from sympzoo import catalogue

HEADER = (
    "| Model | Steps | One-step RMS | Worst | Worst in guard | Error after N steps "
    "| Energy error (steps) | Short of target |\n|---|---|---|---|---|---|---|---|\n"
)


def row(name: str) -> str:
    card = catalogue.read_card(catalogue.folder_of(name))
    errors = card.errors

    def figure(key: str) -> str:
        return f"{errors[key]:.1e}" if key in errors else ""

    after = (key for key in errors if key.startswith("error_after_"))
    steps, failing = errors.get("long_run_steps"), errors.get("failing_within_guard")
    cells = [
        f"**`{name}`**" if card.recipe["recommended"] else f"`{name}`",
        catalogue.describe_steps(card),
        *map(figure, ("one_step_rms", "one_step_worst")),
        figure("worst_within_guard") + (f"; {failing:.1%} fail" if failing else ""),
        ", ".join(f"{figure(key)} ({key.split('_')[2]})" for key in after),
        "" if steps is None else f"{figure('energy_error')} ({steps:,.0f})",
        catalogue.shortfall(card),
    ]
    return f"| {' | '.join(cells)} |\n"


def table() -> str:
    return HEADER + "".join(map(row, catalogue.list_models()))


if __name__ == "__main__":
    page = Path(__file__).parent / "reference" / "pretrained.md"
    page.write_text(page.read_text("utf-8").partition("| Model | Steps |")[0] + table(), "utf-8")
