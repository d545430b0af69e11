"""Which images annotations are of. Many formats leave out those that have none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import TypeGuard

from segeval.doubts import Doubt, Reading
from segeval.errors import InputError
from segeval.formats.annotations import AnnotatedImage
from segeval.inputs.annotations import Annotations
from segeval.inputs.files import FileList, Folder, Unopened
from segeval.inputs.pairing import doubtful_notes, pair_folders, shared_files
from segeval.inputs.spec import SCORED_ROLES, Rules
from segeval.notes import Note
from segeval.paths import is_path, shown
from segeval.text import listing, plural

_FEWEST_UNLISTED, _MOST_UNLISTED = 10, 0.75


def with_empty_images(
    wanted: Sequence[Unopened], rules: Rules, notes: list[Note]
) -> list[Unopened]:
    """The same sources, among which annotations get the images that only others have."""
    scored = [own for own in wanted if own.role in SCORED_ROLES]
    folders = [own.folder for own in scored if own.folder]
    if len(folders) < len(scored) or scored[0].role != "reference":
        singles = [own.source.data for own in scored if not own.folder]
        files = [shown(data) for data in singles if is_path(data)]
        return [
            own._replace(folder=_beside_a_file(own.folder, files, own.role, rules, notes))
            for own in wanted
        ]
    known = [own for own in folders if not _omits_empty_images(own)]
    lead = known[0] if known else _all_images(folders)
    return [
        own._replace(
            folder=_completed(own.folder, lead, rules, notes, is_reference=own.role == "reference")
        )
        if _omits_empty_images(own.folder) and not isinstance(lead, FileList)
        else own
        for own in wanted
    ]


def _omits_empty_images(folder: Folder | None) -> TypeGuard[Annotations]:
    return isinstance(folder, Annotations) and not folder.content.lists_every_image


def _all_images(folders: Sequence[Folder]) -> Folder:
    lead, *others = folders
    for other in others:
        extra = pair_folders(lead, other).extra if lead.files and other.files else other.files
        if lead.files and len(extra) == len(other.files) > 0:
            continue  # no name matches, which is refused as they are paired
        lead = Folder(lead.path, (*lead.files, *extra))
    if not lead.files:
        raise InputError(f"{lead.path} has no image. Check that it is the right file or folder.")
    return lead


def _completed(
    own: Annotations, lead: Folder, rules: Rules, notes: list[Note], *, is_reference: bool
) -> Annotations:
    """Under the lead's names, which then pair as they are."""
    pairs: dict[str, str] = {}
    if own.files:
        if not (pairing := pair_folders(lead, own)).pairs:
            return own
        pairs = pairing.pairs
        notes += doubtful_notes(
            pairing._replace(pairs={b: a for a, b in pairs.items()}) if is_reference else pairing
        )
    images = {file: own.images[pairs[file]] for file in pairs}
    empty = [file for file in lead.files if file not in pairs]
    images |= {file: AnnotatedImage(f"{own.path}, image {lead.stem(file)}") for file in empty}
    images |= {file: own.images[file] for file in set(own.files) - set(pairs.values())}
    names = listing(map(lead.stem, empty))
    evidence = f"{own.path} has no annotations for {plural(len(empty), 'image')}: {names}."
    if is_reference and len(empty) >= max(_FEWEST_UNLISTED, _MOST_UNLISTED * len(lead.files)):
        reading = Reading(
            "they were never labelled", "only the predictions for the labelled images"
        )
        doubt = Doubt(
            "empty images",
            f"{evidence} They would be scored as images with nothing in them.",
            (reading,),
        )
        notes += rules.settled([doubt])
    elif empty:
        notes.append(Note("empty images", f"{evidence} Each is scored as empty."))
    stems = {file: own.stem(theirs) for file, theirs in pairs.items()}
    files = sorted(images, key=lambda file: pairs.get(file, file))
    return replace(own, files=tuple(files), images=images, stems=stems)


def _beside_a_file(
    own: Folder | None, files: Sequence[str], role: str, rules: Rules, notes: list[Note]
) -> Folder | None:
    """One image goes with one file whatever their names. Among several, the name picks."""
    if not isinstance(own, Annotations) or len(own.files) == 1:
        return own
    if not own.files:
        return replace(own, files=("image.x",), images={"image.x": AnnotatedImage(own.path)})
    if not files:
        return own
    single = Folder(files[0], (PurePath(files[0]).name,))
    if _omits_empty_images(own):
        own = _completed(own, single, rules, notes, is_reference=False)
    pair = [own, single] if role == "reference" else [single, own]
    return shared_files(pair, rules.options["allow_unpaired"], notes)[pair.index(own)]
