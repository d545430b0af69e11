"""Each verb's help lists every flag once, under a heading, and its examples run."""

import re
import shlex

import pandas as pd
import pytest
import rasterio
import shapely

from segeval.cli.group import main
from tests.helpers import MASKS, SCENE, SERIES, patches, run, text, tif, vector

LINKS = {
    **dict.fromkeys(["map.tif", "2022.tif"], SCENE / "smooth.tif"),
    **dict.fromkeys(["ref.tif", "2013.tif"], SCENE / "reference.tif"),
    "probabilities.tif": SCENE / "water-scores.tif",
    "legend.csv": SCENE / "legend.csv",
    "years": SERIES / "years",
    "masks": MASKS / "reference",
    **dict.fromkeys(["unet", "runs/unet_1"], MASKS / "coarse"),
    **dict.fromkeys(["segformer", "runs/segformer_1"], MASKS / "fine"),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("help")
    with pytest.MonkeyPatch.context() as patch, rasterio.open(SCENE / "smooth.tif") as scene:
        patch.chdir(folder)
        (folder / "runs").mkdir()
        for name, target in LINKS.items():
            (folder / name).symlink_to(target)
        tif("zones.tif", patches(0, scene.shape, 2, 400), transform=scene.transform)
        vector("zones.gpkg", [shapely.box(*scene.bounds)], scene.crs.to_wkt(), name=["all"])
        text("matrix.csv", "97,3\n8,92\n")
        text(
            "cities.csv", "image,group\n" + "".join(f"image_{n:02},{n % 2}\n" for n in range(1, 41))
        )
        for name, model in (("old.nc", "unet"), ("new.nc", "segformer")):
            run("evaluate", model, "--reference", "masks", "--ignore", 255, "--save", name)
        run("sample", "map.tif", "--output", "drawn.csv")
        points = pd.read_csv("drawn.csv")
        points.assign(reference=points["stratum"]).to_csv("labelled.csv", index=False)
        run("sample", "years/cover_2018.tif", "--output", "first.csv")
        points = pd.read_csv("first.csv")
        labels = {f"y{year}": points["stratum"] for year in (2018, 2019)}
        points.assign(**labels).to_csv("both.csv", index=False)
        for year in (2018, 2019):
            (folder / f"{year}.tif").symlink_to(SERIES / "years" / f"cover_{year}.tif")
    return folder


@pytest.mark.parametrize("verb", main.commands)
def test_the_help_fits_a_screen_and_leads_to_every_flag(verb):
    brief, full = (run(verb, flag).stdout for flag in ("--help", "--help-all"))
    leading, listed = (re.findall(r"^  (--[\w-]+)", own, re.M) for own in (brief, full))
    flags = [own.opts[0] for own in main.commands[verb].params if own.opts[0].startswith("--")]
    assert len(brief.splitlines()) <= 60
    assert sorted([*listed, "--help-all"]) == sorted(flags)
    assert leading == listed[: len(main.commands[verb].lead)]
    assert f"all {len(listed)} flags: segeval {verb} --help-all" in brief
    assert len(re.findall(rf"^  segeval {verb} ", brief, re.M)) == 2


@pytest.mark.parametrize("verb", main.commands)
def test_the_examples_run(verb, folder, monkeypatch):
    monkeypatch.chdir(folder)
    for line in run(verb, "--help-all").stdout.partition("Examples:\n")[2].splitlines():
        assert len(line) <= 100
        run(*shlex.split(line)[1:])
