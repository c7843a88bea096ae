"""``demo``, ``train`` and ``evaluate``."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Annotated

import typer

import pragmatics as rsa
from pragmatics.cli import options
from pragmatics.cli.options import Device, Format, FormatOption, Seed
from pragmatics.cli.output import note, show

_DEMO_GAMES = 6


def demo(
    picture: Annotated[Path, typer.Option(help="Where to save a picture of some games.")] = Path("pragmatics-demo.png"),
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Train on a generated world, and compare a literal with a pragmatic speaker."""
    from pragmatics.evaluation.experiments import spread
    from pragmatics.pages.games_figure import draw_games, picture_file, save_picture

    picture = picture_file(picture)
    speakers = ["literal", "pragmatic"]
    with tempfile.TemporaryDirectory() as folder:
        run = rsa.train(rsa.generated_corpus(5000, seed), folder, baselines=False, seed=seed, device=device)
        table = rsa.evaluate(run, speakers=speakers, seed=seed)
        games = spread(run.games, _DEMO_GAMES)
        played = rsa.evaluate(run, speakers=speakers, games=games, per_game=True, seed=seed)
        played = played[played["speaker"].isin(speakers)]
        save_picture(draw_games(run, games, played), picture)
    if form is Format.table:
        marked = played.assign(
            said=played["utterance"] + played["correct"].map({True: " (understood)", False: " (missed)"})
        )
        sides = marked.pivot(index="game", columns="speaker", values="said")
        show(sides.set_axis(sides.index + 1).reset_index(), form)
        print()
    show(table[table["speaker"].isin(speakers)], form)
    note(f"Saved {picture}.")


def train(
    data: Annotated[Path, typer.Argument(help="A corpus file or folder, or 'generated'.")],
    out: Annotated[Path, typer.Option(help="The folder of the run.")],
    unit: Annotated[
        str | None, typer.Option(help="char or word. By default char for pictures, and otherwise word.")
    ] = None,
    architecture: Annotated[
        str | None, typer.Option(help="paper (the default) or recurrent. Not for pictures.")
    ] = None,
    distractors: Annotated[
        str | None, typer.Option(help="Train listeners against a round's own, or random ones.")
    ] = None,
    encoder: Annotated[str | None, typer.Option(help="The picture encoder: a hub name, a folder, or pixels.")] = None,
    pictures: Annotated[
        Path | None, typer.Option(help="The pictures' folder, if they are not with the captions.")
    ] = None,
    baselines: Annotated[
        bool | None, typer.Option(help="Also train the contrastive, compiled and difference speakers.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="For every network, in place of its own schedule.")] = None,
    min_count: Annotated[int | None, typer.Option(min=1, help="How often a word must occur to be known.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in the folder.")] = False,
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Train the agents and their judge. If it is interrupted, the same command resumes."""
    import pandas as pd

    from pragmatics.runs.folder import require_room
    from pragmatics.runtime import distributed

    distributed.once(lambda: require_room(out, overwrite))  # Before the corpus is read, which can take minutes.
    corpus = rsa.read_corpus(data, pictures)
    sizes = ", ".join(f"{len(corpus.split(name)):,} {name}" for name in ("train", "dev", "test"))
    note(f"Read {corpus.name}: {len(corpus.referents):,} referents ({corpus.kind}), and descriptions: {sizes}.")
    try:
        run = rsa.train(
            corpus,
            out,
            unit=unit,
            architecture=architecture,
            distractors=distractors,
            encoder=encoder,
            baselines=baselines,
            epochs=epochs,
            min_count=min_count,
            seed=seed,
            device=device,
            overwrite=overwrite,
        )
    except KeyboardInterrupt:
        note("Interrupted. The same command resumes from the last saved state.")
        raise
    columns = ("architecture", "examples", "held_out_loss")
    show(
        pd.DataFrame(
            {"network": name} | {key: each[key] for key in columns} for name, each in run._record["networks"].items()
        ),
        form,
    )
    note(f"Saved the run. Next: pragmatics evaluate {out}")


def evaluate(
    run: Annotated[Path, typer.Argument(help="The folder of a run.")],
    experiment: Annotated[
        str, typer.Option(help="speakers, samples, lambda, differences, contexts, variants, novelty or compute.")
    ] = "speakers",
    speakers: Annotated[list[str] | None, typer.Option(help="Only these, such as literal,pragmatic.")] = None,
    games: Annotated[int | None, typer.Option(min=1, help="How many test games to use.")] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="A table of target_scene and distractor_scene to play instead.")
    ] = None,
    second_judge: Annotated[bool, typer.Option(help="For pictures, also judge by people's captions.")] = True,
    per_game: Annotated[bool, typer.Option("--per-game", help="Give each utterance and its outcome.")] = False,
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Score a run's speakers by its judge."""
    from pragmatics.evaluation.experiments import spread_as_asked

    loaded = rsa.load(run, device=device)
    chosen = spread_as_asked(rsa.read_pairs(pairs, loaded), games) if pairs else games
    show(
        rsa.evaluate(
            loaded,
            experiment,
            speakers=options.items(speakers) or None,
            games=chosen,
            second_judge=second_judge,
            per_game=per_game,
            seed=seed,
        ),
        form,
    )
