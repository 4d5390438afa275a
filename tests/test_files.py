"""Images, folders and names as people really have them."""

import json
import math
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sr360.data.pairing import pair_by_name
from sr360.errors import InputError
from sr360.images import find_images, opened, read_image, upright_size
from sr360.results.files import Results
from support import but, make_method, save, scene, scores, summary

PICTURE = scene(0)
RUN = "run --methods bicubic --runtime local --out out --dataset"


def png(width, height, depth, rows):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, depth, 2, 0, 0, 0)
    pixels = zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@pytest.mark.parametrize("suffix", [".png", ".PNG", ".bmp", ".tif", ".webp", ".ppm"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_lossless_files_read_alike(suffix, mode):
    Image.fromarray(PICTURE).convert(mode).save(path := Path(f"a{suffix}"), lossless=True)
    np.testing.assert_array_equal(read_image(path), PICTURE)


@pytest.mark.parametrize("factor", [256, 257])
def test_sixteen_bits_grey_and_palettes_become_rgb(factor):
    Path("deep.png").write_bytes(png(96, 48, 16, (PICTURE.astype(np.uint16) * factor).astype(">u2")))
    np.testing.assert_array_equal(read_image(Path("deep.png")), PICTURE)
    for value in (77, 255):
        grey = Image.new("L", (4, 2), value)
        deep = Image.fromarray(np.full((2, 4), value * factor, np.uint16))
        for name, image in {
            "l.png": grey,
            "la.png": grey.convert("LA"),
            "p.png": grey.convert("P"),
            "i.png": deep,
            "i.tif": deep,
            "i.pgm": deep,
        }.items():
            image.save(name)
            np.testing.assert_array_equal(read_image(Path(name)), np.full((2, 4, 3), value), name)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_orientation_is_applied(suffix, orientation, quarter_turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = save(f"a{suffix}", np.rot90(PICTURE, quarter_turns), exif=exif, lossless=True)
    np.testing.assert_array_equal(read_image(path), PICTURE)
    with opened(path) as image:
        assert upright_size(image) == (96, 48)


def test_a_jpeg_named_png_is_read_and_stray_files_are_passed_over():
    expected = read_image(save("true.jpg", PICTURE))
    save("data/a.png", PICTURE, format="JPEG")
    for name in (".DS_Store", "Thumbs.db", "._a.png", "desktop.ini", "notes.txt"):
        Path("data", name).write_bytes(b"\0")
    assert list(find_images(Path("data"))) == ["a"]
    np.testing.assert_array_equal(read_image(Path("data/a.png")), expected)


def test_every_unusable_file_is_named_with_its_cause_in_one_message(harness):
    good = save("data/good.png", PICTURE)
    Path("data/cut.png").write_bytes(good.read_bytes()[:999])
    Path("data/empty.jpg").touch()
    Path("data/phone.heic").touch()
    Path("data/link.png").symlink_to("nowhere.png")
    Path("data/huge.png").write_bytes(png(20000, 10000, 8, []))
    Image.new("RGBA", (96, 48)).save("data/clear.png")
    Image.new("CMYK", (96, 48)).save("data/print.jpg")
    Image.new("F", (96, 48)).save("data/float.tif")
    save("data/tiny.png", scene(0, 8))
    save(
        "data/half.jpg",
        PICTURE,
        xmp=b"<GPano:FullPanoWidthPixels>192</GPano:FullPanoWidthPixels> GPano:CroppedAreaImageWidthPixels='96'",
    )
    lines = {Path(line.split()[0].rstrip(":")).stem: line for line in harness(RUN, "data", status=2).splitlines()[1:]}
    causes = {
        "cut": "truncated",
        "empty": "cannot be read",
        "phone": "Export it as PNG",
        "link": "broken link",
        "huge": "the limit",
        "clear": "transparent",
        "print": "CMYK",
        "float": "F pixels",
        "tiny": "smallest size",
        "half": "50% of the full width",
    }
    assert lines.keys() == causes.keys()
    assert all(cause in lines[name] for name, cause in causes.items()), lines


def test_two_files_of_one_name_are_ambiguous():
    save("data/a.png", PICTURE)
    save("data/A.jpg", PICTURE)
    with pytest.raises(InputError, match="would both be called"):
        find_images(Path("data"))


def test_wild_files_work_or_are_refused_by_name(harness, shared):
    refused = {
        "cube-strip-grey.png": "cube faces",
        "ordinary-photo.jpg": "flat",
        "partial-gpano.jpg": "partial",
        "stereo-top-bottom.jpg": "stereo pair",
    }
    lines = harness(RUN, shared / "panoramas-wild", status=2).splitlines()[1:]
    assert all(name in line and cause in line for (name, cause), line in zip(refused.items(), lines, strict=True))
    Path("data").mkdir()
    for path in (shared / "panoramas-wild").iterdir():
        if path.name not in refused:
            Path("data", path.name).symlink_to(path)
    harness(RUN, "data")
    assert scores()["ws_psnr"].between(20, 60).tolist() == [True] * 5
    trimmed = {
        image["name"]: image.get("trimmed_to") for image in Results.load(Path("out")).record["dataset"]["images"]
    }
    assert {name: size for name, size in trimmed.items() if size} == {"sunset-2050x1025": {"x4": [2048, 1024]}}


def touch(folder, *names):
    Path(folder).mkdir()
    for name in names:
        Path(folder, name).touch()
    return Path(folder)


@pytest.mark.parametrize("suffix", ["", "_x4", "x4", "_SR", "-sr", "_x4_SR", "_EDSR", "_4x", " out", "_OSRT_light_x4"])
def test_outputs_pair_by_name_with_the_usual_suffixes(suffix):
    names = ["1", "10", "hall", "hall_2", "hall_night"]
    pairs = pair_by_name(
        touch("sr", *(f"{name.upper()}{suffix}.png" for name in names)), touch("hr", *(f"{name}.jpg" for name in names))
    )
    assert {name: output.stem for name, (output, _) in pairs.items()} == {name: name.upper() + suffix for name in names}


def test_missing_extra_and_ambiguous_outputs_are_all_named():
    with pytest.raises(InputError) as refusal:
        pair_by_name(
            touch("sr", "a_x4.png", "a_x8.png", "b_2.png", "c_SR.png"), touch("hr", "a.png", "b.png", "c_HR.png")
        )
    assert [line.strip() for line in str(refusal.value).splitlines()[1:]] == [
        f"{Path('sr/b_2.png')} has no reference.",
        f"{Path('hr/a.png')} has several outputs: a_x4.png, a_x8.png.",
        f"{Path('hr/b.png')} has no output.",
    ]


def test_score_flags_an_identical_pair_and_never_resizes(harness):
    for seed in range(3):
        save(f"hr/{seed}.png", scene(seed))
        save(f"sr/{seed}.png", scene(seed) // (seed + 1))
    printed = harness("score sr hr --out out")
    assert "equals the reference on 0, so its mean PSNR is infinite" in printed
    assert summary().loc["sr", "ws_psnr"] == math.inf
    json.loads(Path("out/run.json").read_text(), parse_constant=pytest.fail)
    save("sr/1.png", scene(1, 24))
    assert "is 48×24, but" in harness("score sr hr", status=2)


def test_names_stay_text_in_every_output(harness):
    names = ["001", "<script>alert(1)<", "=1+1", "NA", "[red]%_&$x^$ 北京\x1b[2J"]
    for seed, name in enumerate(names):
        save(f"data/{name}.png", scene(seed))
    label = "=<b>|[bold]$\\nope$"
    printed = harness(but(RUN, methods=make_method("odd", toml=f"label = '{label}'")), "data")
    assert label in printed
    results = Results.load(Path("out"))
    assert (results.scores["image"].tolist(), results.summary["label"].tolist()) == (names, [label])
    assert ",'=1+1," in Path("out/scores.csv").read_text(encoding="utf-8")
    assert "<b>" not in Path("out/report.html").read_text(encoding="utf-8")
    assert r"| =\<b\>\|\[bold\]\$\\nope\$ |" in Path("out/tables/summary.md").read_text(encoding="utf-8")
    Path(f"data/{names[-1]}.png").write_bytes(b"")
    assert "\x1b" not in harness(RUN, "data", status=2)
