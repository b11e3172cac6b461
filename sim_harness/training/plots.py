"""The learning curve and the envelope, as pictures."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from sim_harness.training.ars import Progress
from stochd.files import write_atomically

Grid = Sequence[Sequence[float]]  # shares of runs that passed: a row for each level, a column for each slope


def plot_curve(curve: Sequence[Progress], title: str, path: Path) -> None:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    trained = [(row.episodes, row.training_return) for row in curve if row.training_return is not None]
    validated = [(row.episodes, row.validation_return) for row in curve if row.validation_return is not None]
    axes.plot(*zip(*trained), color="0.7", linewidth=1, label="perturbed policies, on new episodes")
    axes.plot(*zip(*validated), "o-", color="C0", markersize=4, label="the policy, on fixed episodes")
    axes.set(xlabel="training episodes", ylabel="mean reward of a step")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    _save(figure, path)


def plot_envelope(
    grids: Sequence[tuple[str, Mapping[str, Grid]]],
    slopes_deg: Sequence[float],
    levels: Mapping[str, Sequence[float]],
    path: Path,
) -> None:
    """A row for each named policy, and a panel for each quantity in `levels`."""
    figure = Figure(figsize=(11, 3 * len(grids)), layout="constrained")
    for row, (name, panels) in zip(figure.subplots(len(grids), len(levels), squeeze=False), grids):
        for axes, (quantity, values) in zip(row, levels.items()):
            axes.imshow(panels[quantity], cmap="Blues", vmin=0, vmax=1.25, origin="lower", aspect="auto")
            for y, shares in enumerate(panels[quantity]):
                for x, share in enumerate(shares):
                    axes.text(x, y, f"{share:.0%}", ha="center", va="center", color="w" if share > 0.7 else "k")
            axes.set_xticks(range(len(slopes_deg)), [f"{slope:g}°" for slope in slopes_deg])
            axes.set_yticks(range(len(values)), [f"{value:g}" for value in values])
            axes.set(xlabel="slope", ylabel=quantity)
            axes.set_title(f"{name}: runs that pass", parse_math=False)
    _save(figure, path)


def _save(figure: Figure, path: Path) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=90)
    write_atomically(path, picture.getvalue())
