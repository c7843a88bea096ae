"""``predict`` and ``compare``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import pragmatics as rsa
from pragmatics.cli import options
from pragmatics.cli.options import Device, Format, FormatOption, Seed
from pragmatics.cli.output import note, show

Prior = Annotated[Path | None, typer.Option(help="A file of worlds and their prior weights.")]
Cost = Annotated[Path | None, typer.Option(help="A file of utterances and their costs.")]
PriorAt = Annotated[str, typer.Option(help="Whether the prior enters 'every' listener, or only the 'last'.")]
_MOST_SAVED = 20_000_000


def _semantics(
    path: Path, prior: Path | None, cost: Path | None, device: str | None, columns: dict[str, str] | None = None
) -> tuple[rsa.Lexicon, dict[str, Any]]:
    from pragmatics.models.devices import choose_device

    lexicon = rsa.read_lexicon(path, columns).to(choose_device(device))
    files = {"prior": (prior, lexicon.worlds), "cost": (cost, lexicon.utterances)}
    return lexicon, {
        name: rsa.read_values(file, dict.fromkeys(labels)) for name, (file, labels) in files.items() if file
    }


def predict(
    lexicon: Annotated[
        Path, typer.Argument(help="Utterances in rows and worlds in columns, or utterance,world,value.")
    ],
    agent: Annotated[str, typer.Option(help="listener or speaker.")] = "listener",
    depth: Annotated[str, typer.Option(help="Such as 1, 0-5 or 0,2. Depth 0 is literal.")] = "1",
    alpha: Annotated[
        list[str] | None, typer.Option(help="One or several, such as 1,2,4. inf is argmax. By default 1.")
    ] = None,
    prior: Prior = None,
    cost: Cost = None,
    prior_at: PriorAt = "every",
    cost_inside: Annotated[
        bool, typer.Option("--cost-inside/--cost-outside", help="Whether alpha multiplies the cost.")
    ] = True,
    form: FormatOption = Format.table,
    seed: Annotated[int, typer.Option(help="Inference here is exact, and the same for every seed.")] = 0,
    device: Device = None,
) -> None:
    """The probabilities of a listener or speaker over a lexicon."""
    depths = options.depths(depth)
    try:
        alphas = [float(each) for each in options.items(alpha)] or [1.0]
    except ValueError:
        raise ValueError(f"alpha must be a number or a list of numbers, not '{','.join(alpha or ())}'.") from None
    meaning, settings = _semantics(lexicon, prior, cost, device)
    settings |= {
        "agent": agent,
        "alpha": alphas if len(alphas) > 1 else alphas[0],
        "prior_at": prior_at,
        "cost_inside": cost_inside,
    }
    unused = {"--alpha": alpha, "--cost": agent == "listener" and cost, "--prior": agent == "speaker" and prior}
    if depths == [0] and (idle := [flag for flag, value in unused.items() if value]):
        note(f"warning: {' and '.join(idle)} cannot affect the literal {agent}.")
    frame = rsa.sweep(meaning, depths, **settings)
    given = "utterance" if agent == "listener" else "world"
    totals = frame.groupby([name for name in ("depth", "alpha", "game", given) if name in frame], sort=False)[
        "probability"
    ].transform("sum")
    if empty := list(frame[given][totals == 0].unique()):
        note(
            f"warning: every option is impossible for the {given} {', '.join(map(repr, empty[:8]))}, "
            "so that row is all zeros."
        )
    if form is Format.table:
        print(
            "\n\n".join(f"{agent} at depth {each}: {rsa.recurse(meaning, each, **settings).table()}" for each in depths)
        )
        return
    keys = [
        name
        for name in ("depth", "alpha", "game")
        if name in frame and (name != "depth" or len(depths) > 1 or len(alphas) > 1)
    ]
    show(frame[[*keys, "utterance", "world", "probability"]], form, free_text=False)


def compare(
    trials: Annotated[Path, typer.Argument(help="game,role,given,choice, and optionally count and participant.")],
    games: Annotated[Path, typer.Option(help="game,utterance,world,value, or one lexicon.")],
    depths: Annotated[str, typer.Option(help="Such as 0-3 or 0,2.")] = "0-3",
    prior: Prior = None,
    cost: Cost = None,
    prior_at: PriorAt = "every",
    column: Annotated[
        list[str] | None, typer.Option(help="Another name for a column of the trials, as in choice=response.")
    ] = None,
    games_column: Annotated[list[str] | None, typer.Option(help="The same for the games, as in world=object.")] = None,
    leave_out: Annotated[str, typer.Option(help="The unit of LOO: trial or participant.")] = "trial",
    method: Annotated[str, typer.Option(help="auto, grid, importance, nuts or svi.")] = "auto",
    out: Annotated[Path | None, typer.Option(help="A folder for the fits, the table and the plots.")] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the results that are in that folder.")
    ] = False,
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Fit alpha and a lapse rate at each depth, and compare the depths."""
    if out is not None and out.exists() and (not out.is_dir() or (any(out.iterdir()) and not overwrite)):
        raise FileExistsError(f"{out} already exists. Name a new folder, or add --overwrite.")
    meaning, settings = _semantics(games, prior, cost, device, options.renamings(games_column))
    frame = rsa.read_trials(trials, options.renamings(column))
    fits = rsa.fit_depths(
        meaning, frame, options.depths(depths), prior_at=prior_at, method=method, seed=seed, **settings
    )
    comparison = rsa.compare(fits, leave_out=leave_out)
    table = comparison.reindex(columns=list(dict.fromkeys(["alpha", *comparison]))).rename_axis("depth").reset_index()
    show(table, form, free_text=False)
    if out is None:
        return
    from pragmatics.fitting.arviz_versions import assemble, group

    out.mkdir(parents=True, exist_ok=True)
    table.to_csv(out / "comparison.csv", index=False)
    for depth, fit in fits.items():
        if group(fit, "log_likelihood")["response"].size > _MOST_SAVED:
            note(
                f"Depth {depth} is saved without its per-trial arrays, which are large. "
                "pragmatics.compare does not need them."
            )
            fit = assemble(
                {
                    name: group(fit, name)
                    for name in ("posterior", "observed_data", "constant_data", "distinct", "agreement")
                }
            )
        fit.to_netcdf(str(out / f"depth_{depth}.nc"))
    plots = {
        "fit_by_depth": rsa.plot_comparison(comparison),
        "model_against_people": rsa.plot_agreement(fits[comparison["elpd"].idxmax()]),
    }
    plots["posteriors"] = rsa.plot_posteriors(fits, "alpha" if table["alpha"].notna().any() else "lapse")
    for name, ax in plots.items():
        ax.figure.savefig(out / f"{name}.png", dpi=200)  # type: ignore[union-attr]
    note(f"Saved the fits, the table and the plots in {out}.")
