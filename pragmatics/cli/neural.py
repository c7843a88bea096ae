"""``demo``, ``train`` and ``evaluate``."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import pragmatics as rsa
from pragmatics.cli import options
from pragmatics.cli.options import Device, Format, FormatOption, Seed
from pragmatics.cli.output import note, show


def demo(
    picture: Annotated[Path, typer.Option(help="Where to save a picture of some games.")] = Path("pragmatics-demo.png"),
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Train on a generated world, and compare a literal with a pragmatic speaker."""
    summary, played, file = rsa.demo(picture, seed=seed, device=device)
    if form is Format.table:
        marks = played["correct"].map({True: " (understood)", False: " (missed)"})
        marked = played.assign(game=played["game"] + 1, said=played["utterance"] + marks)
        show(marked.pivot(index="game", columns="speaker", values="said").reset_index(), form)
        print()
    show(summary, form)
    note(f"Saved {file}.")


def train(
    data: Annotated[Path, typer.Argument(help="A corpus file or folder, or 'generated'.")],
    out: Annotated[Path, typer.Option(help="The folder of the run.")],
    unit: Annotated[
        str | None, typer.Option(help="char or word. By default char for pictures, and otherwise word.")
    ] = None,
    architecture: Annotated[
        str | None,
        typer.Option(help="paper (the default), recurrent, or cells (the default for grids). Not for pictures."),
    ] = None,
    distractors: Annotated[
        str | None, typer.Option(help="Train listeners against a round's own, or random ones.")
    ] = None,
    through_depth: Annotated[
        int, typer.Option(min=0, help="Train L0 by the likelihood of the pragmatic listener at this depth.")
    ] = 0,
    encoder: Annotated[str | None, typer.Option(help="The picture encoder: a hub name, a folder, or pixels.")] = None,
    pictures: Annotated[
        Path | None, typer.Option(help="The pictures' folder, if they are not with the captions.")
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="Another name for a column of the corpus, as in description=message.")
    ] = None,
    baselines: Annotated[
        bool | None, typer.Option(help="Also train the contrastive, compiled and difference speakers.")
    ] = None,
    amortise: Annotated[
        bool, typer.Option("--amortise", help="Also train a speaker that approximates the pragmatic one in one pass.")
    ] = False,
    epochs: Annotated[int | None, typer.Option(min=1, help="For every network, in place of its own schedule.")] = None,
    min_count: Annotated[int | None, typer.Option(min=1, help="How often a word must occur to be known.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in the folder.")] = False,
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Train the agents and their judge. If it is interrupted, the same command resumes."""
    from pragmatics.runs.training import corpus_to_train_on

    corpus = corpus_to_train_on(data, pictures, out, overwrite, options.renamings(column))
    sizes = ", ".join(f"{len(corpus.split(name)):,} {name}" for name in ("train", "dev", "test"))
    note(f"Read {corpus.name}: {len(corpus.referents):,} referents ({corpus.kind}), and descriptions: {sizes}.")
    rows = corpus.descriptions
    with_clicks = rows["click"].notna().sum() if "click" in rows else 0
    note(
        f"Of those, {(rows['worlds'].map(len) > 1).sum():,} have distractors of their own, and {with_clicks:,} a click."
    )
    try:
        run = rsa.train(
            corpus,
            out,
            unit=unit,
            architecture=architecture,
            distractors=distractors,
            through_depth=through_depth,
            encoder=encoder,
            baselines=baselines,
            amortise=amortise,
            epochs=epochs,
            min_count=min_count,
            seed=seed,
            device=device,
            overwrite=overwrite,
        )
    except KeyboardInterrupt:
        note("Interrupted. The same command resumes from the last saved state.")
        raise
    show(rsa.training_summary(run), form)
    note(f"Saved the run. Next: pragmatics evaluate {out}")


def evaluate(
    run: Annotated[Path, typer.Argument(help="The folder of a run.")],
    experiment: Annotated[
        str, typer.Option(help="speakers, samples, lambda, differences, contexts, depth, variants, novelty or compute.")
    ] = "speakers",
    speakers: Annotated[list[str] | None, typer.Option(help="Only these, such as literal,pragmatic.")] = None,
    games: Annotated[int | None, typer.Option(min=1, help="How many test games to use.")] = None,
    pairs: Annotated[
        Path | None, typer.Option(help="A table of target_scene and distractor_scene to play instead.")
    ] = None,
    judge: Annotated[
        list[str] | None,
        typer.Option(help="For pictures, a SigLIP or CLIP model as a further judge: a hub name or folder. Repeatable."),
    ] = None,
    second_judge: Annotated[bool, typer.Option(help="For pictures, also judge by people's captions.")] = True,
    support: Annotated[
        bool, typer.Option("--support", help="For pictures, measure how far people's captions entail each caption.")
    ] = False,
    per_game: Annotated[bool, typer.Option("--per-game", help="Give each utterance and its outcome.")] = False,
    alpha: Annotated[float | None, typer.Option(help="For the experiment depth. By default 1.")] = None,
    samples: Annotated[
        int | None, typer.Option(min=1, help="For the experiment depth, the alternatives for each referent.")
    ] = None,
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Score a run's speakers by its judge, and by any others."""
    from pragmatics.models import ImageTextScorer

    loaded = rsa.load(run, device=device)
    further = {name: rsa.LiteralListener(ImageTextScorer(name, device=device)) for name in judge or ()}
    table = rsa.evaluate(
        loaded,
        experiment,
        speakers=options.items(speakers) or None,
        judges={"the run's judge": loaded.judge} | further if further else None,
        pairs=pairs,
        games=games,
        second_judge=second_judge,
        support=support,
        per_game=per_game,
        alpha=alpha,
        samples=samples,
        seed=seed,
    )
    show(table, form)
