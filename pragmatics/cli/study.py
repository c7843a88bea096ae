"""``study make`` and ``study score``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import pragmatics as rsa
from pragmatics.cli import options
from pragmatics.cli.options import Device, Format, FormatOption, Seed
from pragmatics.cli.output import note, show

app = typer.Typer(help="People as judges: make a web experiment, and score its responses.", no_args_is_help=True)


@app.command(epilog="Example: pragmatics study make runs/scenes --out experiment --games 8 --contact lab@example.org")
def make(
    run: Annotated[Path, typer.Argument(help="The folder of a run.")],
    out: Annotated[Path, typer.Option(help="A new folder for the experiment.")],
    speakers: Annotated[list[str] | None, typer.Option(help="By default literal,pragmatic.")] = None,
    games: Annotated[int | None, typer.Option(min=1, help="How many games each person plays. By default 20.")] = None,
    outputs: Annotated[
        Path | None, typer.Option(help="Instead, a table of any speakers' speaker, game and utterance.")
    ] = None,
    jspsych: Annotated[Path | None, typer.Option(help="A local copy of jsPsych, in place of its CDN.")] = None,
    post_to: Annotated[str | None, typer.Option(help="An address to which each CSV is posted.")] = None,
    datapipe: Annotated[str | None, typer.Option(help="Instead, save through this experiment ID on DataPipe.")] = None,
    consent: Annotated[Path | None, typer.Option(help="The consent page, as .txt, .md or .html.")] = None,
    contact: Annotated[str | None, typer.Option(help="Your name and address, shown on every screen.")] = None,
    completion_url: Annotated[
        str | None, typer.Option(help="Where participants are sent once their responses are saved.")
    ] = None,
    completion_code: Annotated[str | None, typer.Option(help="A code that they are shown then.")] = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Write a static web experiment from speakers' descriptions."""
    if outputs and (speakers or games):
        raise ValueError("--outputs takes the place of --speakers and --games.")
    names = options.items(speakers) or ["literal", "pragmatic"]
    page = rsa.make_study(
        rsa.load(run, device=device),
        out,
        speakers=names,
        games=games or 20,
        outputs=outputs,
        jspsych=jspsych,
        post_to=post_to,
        datapipe=datapipe,
        consent=consent,
        contact=contact,
        completion_url=completion_url,
        completion_code=completion_code,
        seed=seed,
    )
    note(f"Saved {page}. Give each person its address with ?participant=ID&list=N, counting N up from 0.")
    if contact is None:
        note("The study does not say whom to write to, or where to send a file of responses. Add that with --contact.")


@app.command(epilog="Example: pragmatics study score responses.csv")
def score(
    files: Annotated[list[Path], typer.Argument(help="Response files.")],
    by_differences: Annotated[
        bool, typer.Option("--by-differences", help="Also by the number of differences.")
    ] = False,
    run: Annotated[Path | None, typer.Option(help="Add the agreement of this run's judge with the people.")] = None,
    keep_inattentive: Annotated[
        bool, typer.Option("--keep-inattentive", help="Keep those who failed an attention check.")
    ] = False,
    form: FormatOption = Format.table,
    seed: Annotated[int, typer.Option(help="Scoring is exact, and the same for every seed.")] = 0,
    device: Device = None,
) -> None:
    """Score people's accuracy and fluency ratings for each speaker."""
    if device is not None and run is None:
        note("warning: --device has no effect without --run.")
    loaded = rsa.load(run, device=device) if run else None
    table = rsa.score_study(files, by_differences=by_differences, run=loaded, keep_inattentive=keep_inattentive)
    show(table, form)
