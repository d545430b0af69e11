"""nnU-Net's `dataset.json` as a legend, with its label to ignore and its regions."""

import json
from pathlib import Path

from segeval.errors import InputError
from segeval.formats.gdal.access import cannot_read
from segeval.formats.legends.codes import as_number, parse_code
from segeval.model.legend import Legend


def read_dataset_json(path: Path) -> Legend:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise cannot_read(str(path), error.strerror) from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it there.") from None
    labels = document.get("labels") if isinstance(document, dict) else None
    if not isinstance(labels, dict):
        raise InputError(
            f"{path} is JSON with no 'labels', so it is not nnU-Net's dataset.json. Give that "
            "file, or a table with the columns 'code' and 'name'."
        )
    # nnU-Net 1 and the Medical Segmentation Decathlon have the codes first.
    are_codes_first = all(
        as_number(key) is not None and isinstance(value, str) for key, value in labels.items()
    )
    regions = {}
    for key, value in labels.items():
        name, codes = (value, key) if are_codes_first else (key, value)
        try:
            regions[name] = tuple(map(parse_code, codes if isinstance(codes, list) else [codes]))
        except InputError as error:
            raise InputError(f"In {path}, the label '{name}' is faulty. {error}") from None
    ignored = regions.pop("ignore", ())
    names = {code: str(code) for codes in regions.values() for code in codes}
    names |= {codes[0]: name for name, codes in reversed(regions.items()) if len(codes) == 1}
    has_regions = any(len(codes) > 1 for codes in regions.values())
    return Legend(
        dict(sorted((names | dict.fromkeys(ignored, "ignore")).items())),
        ignore=frozenset(ignored),
        exclude_from_mean=frozenset(names.keys() & {0}),
        unions={name: own for name, own in regions.items() if has_regions and any(own)},
    )
