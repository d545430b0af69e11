"""Palettes, colours, bit depths and bands."""

import numpy as np
import pytest
from PIL import Image

from segeval import InputError, Legend, count
from tests.helpers import has_note, left_out, naive_pairs, pairs, patches, png, text, tif

pytestmark = pytest.mark.usefixtures("here")

RED, GREEN, WHITE, BLACK = (255, 0, 0), (0, 255, 0), (255, 255, 255), (0, 0, 0)
COLOURED = Legend({1: "red", 2: "green", 3: "white"}, {1: "#ff0000", 2: "#00ff00", 3: "#ffffff"})


def test_palette_files_give_their_indices():
    reference = png("r.png", [[0, 1, 2]], palette=[RED, GREEN, RED])
    predicted = tif("p.tif", [[0, 1, 2]], colours={0: WHITE, 1: BLACK, 2: GREEN})
    counts = count(reference=reference, predicted=predicted)
    assert pairs(counts) == {(0, 0): 1, (1, 1): 1, (2, 2): 1}
    assert counts.legend.colours == {0: "#ff0000", 1: "#00ff00", 2: "#ff0000"}


def test_a_transparent_palette_entry_is_a_class_but_a_tiffs_tag_applies():
    clear = png("r.png", [[0, 1]], palette=[RED, GREEN], transparency=0)
    assert left_out(count(reference=clear, predicted=clear)) == {}
    tagged = tif("r.tif", [[0, 1, 2]], colours={0: RED, 1: GREEN, 2: WHITE}, nodata=0)
    assert left_out(count(reference=tagged, predicted=tagged)) == {"reference_nodata": 1}


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        ([[0, 1, 2]], {"transparency": 0}),
        ([[(0, 0), (1, 255), (2, 1)]], {}),
        ([[(*BLACK, 0), (*RED, 255), (*GREEN, 255)]], {}),
        ([[BLACK, RED, GREEN]], {"transparency": BLACK}),
    ],
)
def test_transparency_is_nodata_with_a_note(pixels, options):
    files = {"reference": png("r.png", pixels, **options), "predicted": "r.png"}
    counts = count(**files)
    assert left_out(counts) == {"reference_nodata": 1}
    assert has_note(counts, "r.png", "transparency", "--reference-nodata none")
    kept = count(**files, reference_nodata="none", predicted_nodata="none")
    assert (left_out(kept), len(kept.classes), kept.notes) == ({}, 3, ())


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
def test_grey_pngs_give_their_stored_values(bits):
    labels = np.array([[0, 1, 2**bits - 1]], "u2" if bits == 16 else "u1")
    file = tif("r.png", labels, driver="PNG", **({"nbits": bits} if bits < 8 else {}))
    assert pairs(count(reference=file, predicted=labels)) == naive_pairs(labels, labels)


def test_three_equal_channels_are_one_band():
    labels = patches(0, (9, 9))
    counts = count(reference=png("r.png", np.dstack([labels] * 3)), predicted=labels)
    assert pairs(counts) == naive_pairs(labels, labels)


def test_a_grey_that_the_legend_has_is_a_colour():
    counts = count(reference=png("r.png", [[WHITE]]), predicted=[[3]], legend=COLOURED)
    assert pairs(counts) == {(3, 3): 1}


def test_codes_saved_as_rgb_stay_codes_though_the_legend_has_black():
    legend = Legend({0: "a", 1: "b"}, {0: "#ffffff", 1: "#000000"})
    counts = count(reference=png("r.png", [[BLACK, (1, 1, 1)]]), predicted=[[0, 1]], legend=legend)
    assert pairs(counts) == {(0, 0): 1, (1, 1): 1}


@pytest.mark.parametrize("white", [[[WHITE]], [[255]]])
def test_colour_is_decided_once_for_a_folder(white):
    for folder in ("r", "p"):
        png(f"{folder}/a.png", white)
        png(f"{folder}/b.png", [[WHITE, RED]])
    counts = count(reference="r", predicted="p")
    assert pairs(counts) == {(0xFFFFFF, 0xFFFFFF): 2, (0xFF0000, 0xFF0000): 1}
    assert counts.names == ("#ff0000", "#ffffff")


def test_colours_become_classes_by_the_legend_or_a_recoding_and_never_by_guess():
    maps = {"reference": png("r.png", [[(*RED, 255), (*GREEN, 255)]]), "predicted": [[1, 1]]}
    assert pairs(count(**maps, legend=COLOURED)) == {(1, 1): 1, (2, 1): 1}
    assert pairs(count(**maps, reference_recode="#ff0000=1,#00ff00=2")) == {(1, 1): 1, (2, 1): 1}
    assert pairs(count(**maps, binary=True)) == {(1, 1): 2}
    with pytest.raises(InputError, match=r"r\.png holds colours.*--legend"):
        count(**maps)


def test_a_value_that_the_legend_lacks_is_named_with_its_file_and_pixels():
    with pytest.raises(InputError, match=r"r\.png has 2 pixels of the colour #010203"):
        count(
            reference=png("r.png", [[RED, (1, 2, 3), (1, 2, 3)]]),
            predicted=[[1, 1, 1]],
            legend=COLOURED,
        )
    with pytest.raises(InputError, match=r"p\.png has 1 pixel of code 8"):
        count(reference=[[1, 1]], predicted=png("p.png", [[1, 8]]), legend=COLOURED)
    assert (
        count(reference=[1, 9], predicted=[1, 8], legend=COLOURED, ignore=9).pixels["scored"] == 1
    )


def test_a_colour_that_two_classes_share_is_ambiguous():
    legend = text("l.csv", "code,name,colour\n1,a,red\n2,b,#f00\n")
    with pytest.raises(InputError, match="several of the legend's classes share"):
        count(reference=png("r.png", [[RED]]), predicted=[[1]], legend=legend)


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_masks_stop_and_a_threshold_mends_them(channels):
    labels = patches(0, (40, 40), 2)
    maps = {
        "reference": labels,
        "predicted": png("p.jpg", np.dstack([labels * 255] * channels).squeeze(), quality=90),
    }
    with pytest.raises(InputError, match=r"p\.jpg is compressed.*--predicted-threshold 128"):
        count(**maps)
    mended = count(**maps, predicted_threshold=128)
    assert (pairs(mended), mended.notes) == (naive_pairs(labels, labels), ())


@pytest.mark.parametrize(("dtype", "bands"), [("f4", 3), ("u1", 4), ("u1", 5)])
def test_several_bands_need_a_band_or_an_argmax(dtype, bands):
    scores = np.random.default_rng(0).integers(0, 6, (bands, 8, 8)).astype(dtype)
    maps = {"reference": scores[0], "predicted": tif("p.tif", scores)}
    with pytest.raises(InputError, match="--predicted-band argmax"):
        count(**maps)
    assert pairs(count(**maps, predicted_band="argmax")) == naive_pairs(
        scores[0], scores.argmax(axis=0)
    )
    assert pairs(count(**maps, predicted_band=bands)) == naive_pairs(scores[0], scores[-1])
    with pytest.raises(InputError, match="no band 9"):
        count(**maps, predicted_band=9)


def test_masks_of_different_sizes_are_refused_with_both():
    with pytest.raises(InputError, match=r"p\.png is 3 × 1 pixels and r\.png is 2 × 1"):
        count(reference=png("r.png", [[1, 2]]), predicted=png("p.png", [[1, 2, 3]]))


def as_pillow_reads(path):
    """Stored values and visibility, by an independent decoder."""
    image, depth = Image.open(path), path.read_bytes()[24]
    values = np.asarray(image).astype(np.int64)
    if image.mode == "L" and depth < 8:
        values //= 255 // (2**depth - 1)
    visible = np.ones(values.shape[:2], bool)
    if image.mode in ("LA", "RGBA"):
        visible, values = values[..., -1] > 0, values[..., :-1]
    elif image.mode != "P" and "transparency" in image.info:
        visible = values != image.info["transparency"] % 2**depth
    if values.ndim == 3:
        values = values[..., 0] if (values == values[..., :1]).all() else values @ [65536, 256, 1]
    return values[visible]


@pytest.mark.parametrize("folder", ["pngsuite", "colour-masks"])
def test_real_pngs_agree_with_pillow(data, folder):
    files = sorted((data / folder).glob("*.png"))
    assert files
    for file in files:
        values = as_pillow_reads(file)
        assert pairs(count(reference=file, predicted=file)) == naive_pairs(values, values), (
            file.name
        )


def test_real_colour_masks_are_read_by_their_legend(data):
    colours = {0: "#000000", 3: "#00ff00", 4: "#ff00ff", 5: "#00ffff", 6: "#ffff00"}
    legend = Legend({code: str(code) for code in colours}, colours)
    codes = {int(colour[1:], 16): code for code, colour in colours.items()}
    for animal, recode in (("bird", {92: 5, 176: 3, 255: 4}), ("cat", {0: 0, 255: 6})):
        files = [data / "colour-masks" / f"{animal}_{end}.png" for end in ("gt", "pred_class")]
        counts = count(
            reference=files[0], predicted=files[1], legend=legend, reference_recode=recode
        )
        truth, guess = (
            np.vectorize(table.get)(as_pillow_reads(f))
            for f, table in zip(files, (recode, codes), strict=True)
        )
        assert pairs(counts) == naive_pairs(truth, guess)


def test_colours_become_codes_before_nodata_ignore_and_binary():
    legend = Legend(
        {0: "a", 1: "b", 255: "void"}, {0: "#00ff00", 1: "#ffffff", 255: "#ff0000"}, {255}
    )
    maps = {
        "reference": png("r.png", [[GREEN, WHITE, RED]]),
        "predicted": [[0, 1, 1]],
        "legend": legend,
    }
    for options in ({"binary": True}, {"reference_nodata": 255}):
        assert pairs(count(**maps, **options)) == {(0, 0): 1, (1, 1): 1}


def test_a_small_ignored_number_among_bare_colours_gets_a_note():
    maps = {"reference": png("r.png", [[RED, WHITE]]), "predicted": "r.png"}
    assert has_note(count(**maps, ignore=255, as_is=True), "#0000ff", "#ffffff")
    assert (
        count(**maps, ignore="#ffffff").names
        == count(**maps, reference_nodata=255).names
        == ("#ff0000",)
    )


def test_each_band_has_its_own_nodata():
    tif("r.tif", [[0, 1, 255]])
    source = '<SimpleSource><SourceFilename relativeToVRT="1">r.tif</SourceFilename></SimpleSource>'
    band = (
        '<VRTRasterBand dataType="Byte"><NoDataValue>{}</NoDataValue>' + source + "</VRTRasterBand>"
    )
    bands = band.format(0) + band.format(255)
    file = text("r.vrt", f'<VRTDataset rasterXSize="3" rasterYSize="1">{bands}</VRTDataset>')
    assert (
        count(reference=file, reference_band=2, predicted=[[0, 1, 1]]).pixels["reference_nodata"]
        == 1
    )
    assert count(reference=file, reference_band=2, predicted=[[0, 1, 1]]).classes == (0, 1)


def test_a_grey_may_be_recoded_as_a_colour():
    counts = count(
        reference=png("r.png", [[WHITE, BLACK]]), predicted=[[6, 0]], reference_recode="#ffffff=6"
    )
    assert pairs(counts) == {(6, 6): 1, (0, 0): 1}


def test_a_threshold_that_blanks_one_of_several_maps_gets_a_note():
    counts = count(
        reference=[0, 1], predicted={"mask": [0, 1], "score": [9, 200]}, predicted_threshold=128
    )
    assert (has_note(counts, "No pixel of mask"), len(counts.notes)) == (True, 1)
