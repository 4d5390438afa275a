"""Odd metadata never stops a picture, and `upscale` keeps it or says that it did not."""

import io
import random
import struct
import zlib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageCms, ImageOps, IptcImagePlugin

from sr360.data.panorama import check_header
from sr360.errors import InputError
from sr360.images import opened, read_image, upright_size
from sr360.io import photo as export
from support import jpeg, save, scene

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL")  # pytest lifts the filter that sr360.images sets

UPSCALE = "upscale --runtime local --method bicubic --scale 2 --out large"
PICTURE = scene(0)
PLAIN = jpeg(PICTURE)
DECODED = np.asarray(Image.open(io.BytesIO(PLAIN)))
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
IPTC = b"\x1c\x02\x74\x00\x03CC0"
XMP = b"http://ns.adobe.com/xap/1.0/\0"
UPSIDE_DOWN = (0x0112, 3, 1, b"\3\0")
NAME = "Jürgen\0".encode()


def encoded(kind, picture=PICTURE, **options):
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, kind, **options)
    return buffer.getvalue()


def exif(*entries, thumbnail=b""):
    """Entries are (tag, type, count, bytes), with a list of entries in place of the bytes for a directory."""
    block = bytearray(b"II*\0" + bytes(4))

    def append(data):
        block.extend(data)
        return struct.pack("<I", len(block) - len(data))

    def directory(entries, following=bytes(4)):
        table = struct.pack("<H", len(entries))
        for tag, kind, count, data in entries:
            value = directory(data) if isinstance(data, list) else append(data) if len(data) > 4 else data
            table += struct.pack("<HHI4s", tag, kind, count, value)
        return append(table + following)

    second = directory([(513, 4, 1, append(thumbnail))]) if thumbnail else bytes(4)
    block[4:8] = directory(entries, second)
    return b"Exif\0\0" + block


def packet(attributes="", elements=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description xmlns:GPano="http://ns.google.com/photos/1.0/panorama/" GPano:FullPanoWidthPixels="96"'
        f"{attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def resource(code, data):
    return b"8BIM" + struct.pack(">HxxI", code, len(data)) + data + bytes(len(data) % 2)


def with_segments(*segments):
    parts = (struct.pack(">BBH", 0xFF, code, len(data) + 2) + data for code, data in segments)
    return PLAIN[:20] + b"".join(parts) + PLAIN[20:]


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def with_chunks(*chunks, place=33):
    content = encoded("PNG")
    return content[:place] + b"".join(chunks) + content[place:]


def retyped(tag, old, new, **options):
    content = encoded("TIFF", np.rot90(PICTURE, 2), **options)
    assert content.count(struct.pack("<HH", tag, old)) == 1
    return content.replace(struct.pack("<HH", tag, old), struct.pack("<HH", tag, new))


@pytest.fixture
def upscale(harness):
    """Enlarges files given by name and content. Returns by name what was said to be lost."""

    def call(files):
        for name, content in files.items():
            Path(name).write_bytes(content)
        lines = harness(UPSCALE, *files).splitlines()
        said = (line.removeprefix("Not kept from ").split(": ") for line in lines if line.startswith("Not kept"))
        return {name: set(lost.removesuffix(".").split(", ")) for name, lost in said}

    return call


def output(name):
    return Image.open(io.BytesIO(Path("large", name.replace(".", "_x2.")).read_bytes()))


def test_the_sample_files_work_and_keep_their_tags(harness, shared):
    harness("run --runtime local --methods bicubic --out out --dataset", shared / "inputs")
    assert "Not kept" not in harness(UPSCALE, *(shared / "inputs").iterdir())
    with Image.open(shared / "inputs/resolution-as-text.jpg") as stored, output("resolution-as-text.jpg") as image:
        assert dict(image.getexif()) == {282: "72"}
        assert np.abs(np.asarray(image.reduce(2), float) - np.rot90(stored, 2)).mean() < 6
    assert dict(output("tagged.png").getexif()) == {256: 256, 257: 128, 271: "Example Camera", 33432: "CC0"}
    assert output("linear.png").info["gamma"] == 1
    assert b"cICP" in Path("large/linear_x2.png").read_bytes()


TURNED = chunk(b"eXIf", exif(UPSIDE_DOWN)[6:])
ODD = {  # all are upside down
    "text.jpg": with_segments((0xE1, exif(UPSIDE_DOWN, (282, 2, 3, b"72\0")))),
    "gps.jpg": with_segments((0xE1, exif(UPSIDE_DOWN, (0x8825, 4, 1, [(2, 2, 3, b"48\0")])))),
    "pointer.jpg": with_segments((0xE1, exif(UPSIDE_DOWN, (0x8769, 9, 1, b"\xff" * 4)))),
    "profile.jpg": with_segments((0xE1, exif(UPSIDE_DOWN)), (0xE2, b"ICC_PROFILE\0")),
    "iptc.jpg": with_segments((0xE1, exif(UPSIDE_DOWN)), (0xED, b"Photoshop 3.0\08BIM\4\4")),
    "adobe.jpg": with_segments((0xE1, exif(UPSIDE_DOWN)), (0xEE, b"Adobe")),
    "checksum.png": with_chunks(TURNED, chunk(b"tEXt", b"a\0b")[:-4] + bytes(4)),
    "short.png": with_chunks(TURNED, chunk(b"pHYs", b"\1")),
    "late.png": with_chunks(TURNED, chunk(b"zTXt", b"a\0\7b"), place=-12),
    "long.png": with_chunks(TURNED, chunk(b"zTXt", b"a\0\0" + zlib.compress(b"b" * 2**21))),
    "words.png": with_chunks(TURNED, chunk(b"tEXt", b"xmp\0a"), chunk(b"tEXt", b"transparency\0a")),
}
ODD_TIFFS = {
    "xmp.tif": retyped(700, 1, 2, tiffinfo={274: 3, 700: packet()}),
    "packed.tif": retyped(700, 1, 2, tiffinfo={271: "a", 272: "b", 274: 3, 700: packet()}, compression="tiff_lzw"),
    "metric.tif": retyped(282, 5, 2, tiffinfo={274: 3, 282: 72, 283: 72, 296: 3}),
}


@pytest.mark.parametrize("name", [*ODD, *ODD_TIFFS])
def test_odd_metadata_leaves_the_picture_upright(name):
    (path := Path(name)).write_bytes((ODD | ODD_TIFFS)[name])
    check_header(path)
    expected = PICTURE if name in ODD_TIFFS else np.rot90(DECODED if name.endswith(".jpg") else PICTURE, 2)
    np.testing.assert_array_equal(read_image(path), expected)


def test_odd_metadata_is_kept_or_named(upscale):
    assert upscale(ODD | ODD_TIFFS) == {
        "pointer.jpg": {"damaged EXIF"},
        "iptc.jpg": {"damaged IPTC"},
        **{name: {"a damaged chunk"} for name in ("checksum.png", "short.png", "late.png")},
    }
    assert output("gps.jpg").getexif().get_ifd(0x8825) == {2: "48"}
    assert output("xmp.png").info["xmp"] == packet().replace(b'"96"', b'"192"')


def test_what_is_no_orientation_is_passed_over(upscale):
    blocks = {"nine": exif((0x0112, 3, 1, b"\x09\0")), "word": exif((0x0112, 2, 3, b"up\0")), "junk": b"Exif\0\0junk"}
    files = {f"{name}.webp": encoded("WEBP", lossless=True, exif=bytes(block)) for name, block in blocks.items()}
    invalid = {"an invalid orientation"}
    assert upscale(files) == {"nine.webp": invalid, "word.webp": invalid, "junk.webp": {"damaged EXIF"}}
    for name in files:
        np.testing.assert_array_equal(read_image(Path(name)), PICTURE)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_content_is_decoded_in_place_of_the_file(orientation):
    content = with_segments((0xE1, exif((0x0112, 3, 1, bytes([orientation, 0])))))
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    np.testing.assert_array_equal(read_image(Path("absent.jpg"), content), expected)
    with opened(Path("absent.jpg"), content) as image:
        assert upright_size(image) == expected.size
    with pytest.raises(InputError, match=r"a\.png cannot be read"):
        read_image(save("a.png", PICTURE), b"")


NOTE = b"a maker's note"
CAMERA = exif(
    (315, 2, len(NAME), NAME),
    (0x8769, 4, 1, [(0x927C, 7, len(NOTE), NOTE), (0xA002, 3, 1, b"\x60\0"), (0xA005, 4, 1, [(1, 2, 4, b"R98\0")])]),
    (0x8825, 4, 1, [(1, 2, 2, b"N\0")]),
    thumbnail=b"a small picture",
)
SEGMENTS = [
    (0xE1, CAMERA),
    (0xE1, XMP + packet()),
    (0xE2, b"ICC_PROFILE\0\1\1" + PROFILE),
    (0xED, b"Photoshop 3.0\0" + resource(1028, IPTC) + resource(1036, b"a small picture")),
    (0xFE, b"first"),
    (0xFE, b"second"),
]
CHUNKS = [
    chunk(b"gAMA", struct.pack(">I", 100000)),
    chunk(b"cHRM", bytes(range(32))),
    chunk(b"sRGB", b"\1"),
    chunk(b"cICP", b"\x09\x10\0\1"),
    chunk(b"mDCV", bytes(range(24))),
    chunk(b"cLLI", bytes(range(8))),
    chunk(b"pHYs", struct.pack(">IIB", 3, 3, 0)),
    chunk(b"tEXt", b"Author\0Ann"),
    chunk(b"zTXt", b"Title\0\0" + zlib.compress(b"Harbour")),
    chunk(b"iTXt", b"Title\0\0\0de\0Titel\0Hafen"),
]
TIFF_TAGS = {271: "Maker", 700: packet(), 33723: IPTC, 0x8825: {1: "N"}, 0x8769: {0x9003: "2020:01:01 00:00:00"}}


def test_a_jpegs_metadata_is_kept_byte_for_byte(upscale):
    content = with_segments(*SEGMENTS).replace(b"JFIF\0\1\1\0\0\1\0\1", b"JFIF\0\1\1\1\1\x2c\1\x2c")
    assert upscale({"a.jpg": content, "b.png": content}) == {"a.jpg": {"the thumbnail"}, "b.png": {"the thumbnail"}}
    for image in (output("a.jpg"), output("b.png")):
        tags, block = image.getexif(), image.info["exif"]
        assert (tags.get_ifd(0x8769)[0xA002], tags.get_ifd(0xA005), tags.get_ifd(0x8825)) == (192, {1: "R98"}, {1: "N"})
        assert NAME in block
        assert (tags.get_ifd(0x8769)[0x927C], block.index(NOTE)) == (NOTE, CAMERA.index(NOTE))
        assert image.info["icc_profile"] == PROFILE
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert IptcImagePlugin.getiptcinfo(output("a.jpg")) == {(2, 116): b"CC0"}
    assert [data for kind, data in output("a.jpg").applist if kind == "COM"] == [b"first", b"second"]
    assert b"a small picture" not in Path("large/a_x2.jpg").read_bytes()


def test_a_pngs_chunks_are_kept(upscale):
    profile = f"Raw profile type exif\0\nexif\n{len(CAMERA)}\n{CAMERA.hex()}\n".encode()
    files = {"a.png": with_chunks(*CHUNKS), "b.png": with_chunks(*CHUNKS[7:], chunk(b"tEXt", profile), place=-12)}
    lost = upscale(files | {"c.jpg": with_chunks(CHUNKS[0], chunk(b"tIME", bytes(7)))})
    assert lost == {"b.png": {"the thumbnail"}, "c.jpg": {"the gAMA chunk", "the tIME chunk"}}
    assert b"".join(CHUNKS) in Path("large/a_x2.png").read_bytes().split(b"IDAT")[0]
    assert output("b.png").text == {"Author": "Ann", "Title": "Hafen"}
    assert NAME in output("b.png").info["exif"]


@pytest.mark.parametrize("big", [False, True])
def test_a_tiffs_tags_are_kept(upscale, big):
    assert not upscale(
        {"a.tif": encoded("TIFF", tiffinfo=TIFF_TAGS, icc_profile=PROFILE, dpi=(300, 300), big_tiff=big)}
    )
    image = output("a.png")
    tags = image.getexif()
    assert (tags[271], tags.get_ifd(0x8825), tags.get_ifd(0x8769)) == ("Maker", TIFF_TAGS[0x8825], TIFF_TAGS[0x8769])
    assert not {273, 279, 700} & set(tags)
    assert (image.info["xmp"], image.info["icc_profile"]) == (packet().replace(b'"96"', b'"192"'), PROFILE)
    assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
    assert IPTC.hex() in image.text["Raw profile type iptc"]


def test_what_the_output_cannot_hold_is_named(upscale):
    deep, frames = (
        PICTURE[..., 0].astype(np.uint16) * 257,
        {"save_all": True, "append_images": [Image.new("RGB", (96, 48))]},
    )
    files = {
        "deep.png": encoded("PNG", deep),
        "deeper.tif": encoded("TIFF", deep),
        "deepest.ppm": b"P6 96 48 65535\n" + PICTURE.repeat(2).tobytes(),
        "grey.jpg": encoded("JPEG", PICTURE[..., 0], icc_profile=PROFILE.replace(b"RGB ", b"GRAY")),
        "film.png": encoded("PNG", **frames),
        "pages.tif": encoded("TIFF", **frames),
        "loop.gif": encoded("GIF", comment="hello", **frames),
        "maker.jpg": with_segments((0xE5, b"private")) + b"more",
        "plain.ppm": encoded("PPM"),
        "bare.bmp": encoded("BMP"),
        "wide.avif": encoded("AVIF").replace(b"nclx\0\1\0\x0d", b"nclx\0\x09\0\x10"),
    }
    assert upscale(files) == {
        **{name: {"the bits beyond 8"} for name in ("deep.png", "deeper.tif", "deepest.ppm")},
        **{name: {"further frames"} for name in ("film.png", "pages.tif", "loop.gif")},
        "grey.jpg": {"the grey colour profile"},
        "maker.jpg": {"the APP5 segment", "appended pictures or data"},
    }
    assert output("loop.png").text == {"Comment": "hello"}
    assert chunk(b"cICP", b"\x09\x10\0\1") in Path("large/wide_x2.png").read_bytes()


def test_tags_too_long_for_a_jpeg_give_way_to_the_rest(upscale):
    long = exif((315, 2, len(NAME), NAME), (0x8769, 4, 1, [(0x9286, 7, 70000, bytes(70000))]))
    room = 65533 - len(XMP + packet(elements="<a></a>"))  # filled, so that the new width's third digit is one too many
    files = {
        "exif.jpg": with_segments((0xE1, long[:60000]), (0xE1, b"Exif\0\0" + long[60000:])),
        "padded.jpg": with_segments((0xE1, XMP + packet(elements=f"<a>{' ' * room}</a>"))),
        "full.jpg": with_segments((0xE1, XMP + packet(elements=f"<a>{'x' * room}</a>"))),
    }
    assert upscale(files) == {
        "exif.jpg": {"EXIF's UserComment (no room)"},
        "full.jpg": {"XMP other than the GPano tags (no room)"},
    }
    assert NAME in output("exif.jpg").info["exif"]
    for name in ("padded.jpg", "full.jpg"):
        assert "192" in ElementTree.fromstring(output(name).info["xmp"])[0][0].attrib.values()


def test_what_is_attached_goes_together_with_its_declarations(upscale):
    google = "http://ns.google.com/photos/1.0"
    container = f' xmlns:Container="{google}/container/" xmlns:Item="{google}/container/item/"'
    directory = (
        '<Container:Directory><rdf:Seq><rdf:li rdf:parseType="Resource"><Container:Item Item:Semantic="Primary"/>'
        '</rdf:li><rdf:li><Container:Item Item:Semantic="GainMap" Item:Length="9"/></rdf:li></rdf:Seq>'
        "</Container:Directory>"
    )
    gain = packet(f'{container} xmlns:hdrgm="http://ns.adobe.com/hdr-gain-map/1.0/" hdrgm:Version="1.0"', directory)
    camera = f' xmlns:C="{google}/camera/" C:BurstID="7"'
    note = ' xmlns:xmpNote="http://ns.adobe.com/xmp/note/"'
    tiff = ' xmlns:tiff="http://ns.adobe.com/tiff/1.0/"'
    motion = packet(f"{container}{camera} C:MotionPhoto='1'", f"<C:MicroVideoOffset>9</C:MicroVideoOffset>{directory}")
    depth = packet(f'{note} xmlns:GDepth="{google}/depthmap/" GDepth:Near="1" xmpNote:HasExtendedXMP="AB"')
    files = {
        "gain.jpg": encoded("MPO", save_all=True, append_images=[Image.new("L", (24, 12))]),
        "iso.jpg": with_segments((0xE2, b"urn:iso:std:iso:ts:21496:-1\0" + bytes(4))),
        "motion.jpg": with_segments((0xE1, XMP + motion)) + b"ftypmp42",
        "depth.jpg": with_segments((0xE1, XMP + depth), (0xE1, b"http://ns.adobe.com/xmp/extension/\0AB")),
        "sizes.jpg": with_segments((0xE1, XMP + packet(f'{tiff} tiff:Orientation="1" tiff:ImageWidth="96"'))),
    }
    files["gain.jpg"] = with_segments((0xE1, XMP + gain))[: 24 + len(XMP + gain)] + files["gain.jpg"][20:]
    assert upscale(files) == {
        "gain.jpg": {"the HDR gain map", "appended pictures or data"},
        "iso.jpg": {"the HDR gain map"},
        "motion.jpg": {"the motion photo's video", "appended pictures or data"},
        "depth.jpg": {"the depth map", "extended XMP"},
    }
    for name, left in {"gain": "", "motion": camera, "depth": note, "sizes": f'{tiff} tiff:ImageWidth="96"'}.items():
        image = output(f"{name}.jpg")
        assert [kind for kind, _ in image.applist] == ["APP0", "APP1"]
        assert image.info["xmp"] == packet(left).replace(b'"96"', b'"192"')


def mutants(kind, count):
    """Files in which a few bytes of the metadata are changed, and none of those that hold the pixels."""
    chance = random.Random(kind)

    def mutated(data, start=0, end=None):
        data = bytearray(data)
        for _ in range(chance.randint(0, 4)):
            data[chance.randrange(start, end or len(data))] = chance.choice(
                [chance.randrange(14), chance.randrange(256)]
            )
        return bytes(data)

    def cut(data):
        return data[: chance.choice([None, None, chance.randrange(len(data))])]

    tiff = encoded("TIFF", tiffinfo=TIFF_TAGS | {274: 1}, dpi=(72, 72))
    for _ in range(count):
        if kind == "jpg":
            yield with_segments(*((code, cut(mutated(data))) for code, data in SEGMENTS))
        elif kind == "png":
            chunks = [*CHUNKS, chunk(b"eXIf", CAMERA[6:]), chunk(b"iCCP", b"a\0\0" + zlib.compress(PROFILE))]
            changed = (chunk(old[4:8], cut(mutated(old[8:-4]))) for old in chance.sample(chunks, 4))
            yield with_chunks(*changed, place=chance.choice([33, -12]))
        elif kind == "webp":
            yield encoded("WEBP", lossless=True, method=0, exif=cut(mutated(CAMERA)), xmp=mutated(packet()))
        else:
            tag = chance.choice([271, 274, 282, 283, 296, 700, 33723, 0x8769, 0x8825])
            entry = next(place for place in range(10, 400, 12) if tiff[place : place + 2] == struct.pack("<H", tag))
            yield mutated(tiff, entry + 2, entry + 12)


@pytest.mark.parametrize("kind", ["jpg", "png", "webp", "tif"])
def test_mutated_metadata_gives_the_right_pixels(kind):
    path, stored = Path(f"a.{kind}"), DECODED if kind == "jpg" else PICTURE
    turns = [np.rot90(side, quarters) for side in (stored, stored[::-1]) for quarters in range(4)]
    target = Path(f"b{export.export_suffix(path)}")
    for content in mutants(kind, 200):
        picture = read_image(path, content)
        assert any(np.array_equal(picture, turned) for turned in turns)
        export.plan_export(path, content, target, 96, 48).write(stored)
        with Image.open(target) as image:
            image.load()
            assert 0x0112 not in image.getexif()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF", "GIF", "BMP", "PPM"])
def test_a_mutated_header_is_read_or_named(kind):
    chance, path, refusals = random.Random(kind), Path(f"a.{kind}"), []
    whole = encoded(kind, exif=bytes(CAMERA))
    for _ in range(100):
        content = bytearray(whole)
        content[chance.randrange(chance.choice([16, 300]))] = chance.randrange(256)
        path.write_bytes(content)
        try:
            check_header(path)
            read_image(path)
            export.plan_export(path, bytes(content), Path("b.png"), 96, 48)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(refusal.startswith(path.name) for refusal in refusals)
