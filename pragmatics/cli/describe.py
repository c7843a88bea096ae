"""``describe``."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path
from typing import Annotated, Any

import typer

import pragmatics as rsa
from pragmatics.cli.options import Device, Format, FormatOption, Seed
from pragmatics.cli.output import note, show

_SEARCHES = {
    "sampled": "Sampled",
    "importance": "Importance",
    "greedy": "Greedy",
    "beam": "Beam",
    "ancestral": "Ancestral",
    "smc": "SMC",
}
_SIZES = ("samples", "width", "particles")
_STEPWISE_ALPHA = 3.0


def describe(
    referents: Annotated[
        list[str],
        typer.Argument(
            help="The target and then its distractors, or one folder of pictures.", metavar="TARGET DISTRACTOR..."
        ),
    ],
    model: Annotated[
        str | None, typer.Option(help="A run, or a Hugging Face model by name or folder. By default SmolVLM.")
    ] = None,
    like: Annotated[list[str] | None, typer.Option(help="Say what the target shares with this referent too.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The pragmatic speaker's rationality.")] = None,
    depth: Annotated[int, typer.Option(min=1, help="The pragmatic speaker's depth.")] = 1,
    search: Annotated[str | None, typer.Option(help=f"One of {', '.join(_SEARCHES)}.")] = None,
    samples: Annotated[
        int | None, typer.Option("--samples", "--width", min=1, help="The number of samples, beams or particles.")
    ] = None,
    belief: Annotated[str | None, typer.Option(help="The belief update: literal, speaker, printed or flat.")] = None,
    instruction: Annotated[
        str | None, typer.Option(help="What a Hugging Face model is asked. {} stands for a text world.")
    ] = None,
    candidates: Annotated[
        bool, typer.Option("--candidates", help="List the pragmatic speaker's whole distribution.")
    ] = False,
    report: Annotated[Path | None, typer.Option(help="Write a web page that explains the pragmatic choice.")] = None,
    form: FormatOption = Format.table,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Say which referent is the target: pictures, hex colours, attributes or numbers joined by |, or prompts."""
    import pandas as pd

    from pragmatics.corpora.photos import picture_files
    from pragmatics.errors import unknown
    from pragmatics.pages.report import require_room_for_report

    folder = picture_files(Path(referents[0])) if len(referents) == 1 and Path(referents[0]).is_dir() else None
    if folder is not None and (like or candidates or report):
        raise ValueError("--like, --candidates and --report are for one target, not for a folder.")
    if search is not None and search not in _SEARCHES:
        raise unknown("search", search, _SEARCHES)
    if report is not None:
        if search in ("sampled", "importance"):
            raise ValueError("--report needs a step-by-step search: greedy, beam, ancestral or smc.")
        require_room_for_report(report)
    speakers = _speakers(model, folder or [*referents, *(like or ())], instruction, device)
    pragmatic = _adjusted(
        speakers["pragmatic"], alpha, depth, search, samples, belief, len(like or ()), report is not None
    )
    speakers = {"literal": speakers["literal"], "pragmatic": pragmatic}
    if folder is None and len(referents) == 1:
        note("warning: there is no distractor, so the pragmatic speaker has nothing to tell the target from.")
    if folder is not None:
        show(rsa.describe_set(speakers, [str(each) for each in folder], seed=seed), form)
        return
    said = {
        name: each.describe(referents[0], [*(like or ()), *referents[1:]], seed=seed) for name, each in speakers.items()
    }
    if candidates:
        show(
            pd.concat([each.candidates.assign(speaker=name) for name, each in said.items()])
            .set_index("speaker")
            .reset_index(),
            form,
        )
    else:
        show(pd.DataFrame({"speaker": name, "utterance": each.utterance} for name, each in said.items()), form)
    if report is not None:
        note(f"Saved {rsa.write_report(report, said['pragmatic'], said['literal'])}.")


def _speakers(
    model: str | None, referents: list[Any], instruction: str | None, device: str | None
) -> dict[str, rsa.Agent]:
    from pragmatics.models.hub import model_folder
    from pragmatics.models.pictures import open_picture

    if model is None:
        for referent in referents:  # Before the model loads, which takes a while.
            if not Path(referent).exists():
                raise FileNotFoundError(
                    f"There is no picture file {referent}. For other referents, name a run with --model."
                )
            open_picture(referent)
        return rsa.pretrained_speakers(instruction=instruction, device=device)
    path = Path(model)
    on_hub = re.fullmatch(r"[\w-][\w.-]*/[\w.-]+", model) and not path.parent.exists()
    if on_hub or (path / "config.json").exists():
        return rsa.pretrained_speakers(model_folder(model), instruction=instruction, device=device)
    if instruction is not None:
        raise ValueError("--instruction is for a Hugging Face model, not for a run.")
    return rsa.load(path, device=device).speakers


def _adjusted(
    default: Any,
    alpha: float | None,
    depth: int,
    search: str | None,
    size: int | None,
    belief: str | None,
    alike: int,
    traced: bool,
) -> rsa.Agent:
    """The model's own pragmatic speaker, with what the options change."""
    was_sampled = isinstance(default.method, rsa.Sampled)
    search = search or ("beam" if was_sampled and (traced or belief) else None)
    kind = type(default.method) if search is None else getattr(rsa, _SEARCHES[search])
    fields = [each.name for each in dataclasses.fields(kind)]
    not_inherited = {"ancestral": "samples", "smc": "rerank"}.get(search or "")
    settings = {name: value for name, value in vars(default.method).items() if name in fields and name != not_inherited}
    sized = next((name for name in _SIZES if name in fields), "size")
    for name, flag, value in ((sized, "--samples", size), ("belief", "--belief", belief)):
        if value is not None and name not in fields:
            raise ValueError(f"{flag} has no effect with the search '{kind.__name__.lower()}'.")
        settings |= {} if value is None else {name: value}
    if belief == "flat":
        settings.pop("trust", None)
    if lost := _lost_settings(default.method, settings):
        note(f"warning: the model's own speaker has {', '.join(lost)}, which these options leave out.")
    listener, weight, own_alpha = default.listener, default.prior_weight, default.alpha
    if was_sampled and not issubclass(kind, rsa.Sampled):
        listener, weight, own_alpha = rsa.LiteralListener(default.prior), 1.0, _STEPWISE_ALPHA
        note(
            "warning: the run's own listener judges only whole utterances, so this step-by-step speaker is another "
            f"model. It addresses a listener that inverts S0, with alpha {own_alpha if alpha is None else alpha:g}."
        )
    elif alpha is not None:
        weight = 1.0
    for level in range(1, depth + 1):
        utility = rsa.shared_utility(alike + 1) if alike and level == depth else None
        speaker = rsa.Speaker(
            listener,
            prior=default.prior,
            prior_weight=weight,
            alpha=own_alpha if alpha is None else alpha,
            utility=utility,
        )
        listener = rsa.Listener(speaker)
    if isinstance(settings.get("rerank"), rsa.Speaker):
        settings["rerank"] = rsa.Speaker(settings["rerank"].listener, utility=speaker.utility)
    return speaker.using(kind(**settings))


def _lost_settings(method: Any, kept: dict[str, Any]) -> list[str]:
    """The settings of ``method``, other than its size, that change what is said and are not among those ``kept``."""
    changed = [each.name for each in dataclasses.fields(method) if getattr(method, each.name) != each.default]
    lost = [name for name in changed if name not in kept and name not in _SIZES]
    return ["a rerank" if name == "rerank" else f"{name}={getattr(method, name)}" for name in lost]
