"""Saves an enlarged panorama with its original's tags."""

from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from sr360.data import gpano
from sr360.files import replacing
from sr360.images import Picture, opened

JPEG_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif"}


def export_suffix(original: Path) -> str:
    """JPEG stays JPEG, which is what viewers take. All else becomes lossless."""
    return original.suffix if original.suffix.lower() in JPEG_SUFFIXES else ".png"


def export(picture: Picture, original: Path, target: Path) -> None:
    height, width, _ = picture.shape
    options: dict[str, Any] = {}
    with opened(original) as image:
        ImageOps.exif_transpose(image, in_place=True)  # also takes the orientation out of the tags
        xmp = gpano.with_size(image.info.get("xmp") or b"", width, height)
        if image.mode in ("RGB", "RGBA", "P"):  # a grey picture's profile would not fit the RGB output
            options["icc_profile"] = image.info.get("icc_profile")
        if "exif" in image.info:
            options["exif"] = exif = image.getexif()
            sizes = {ExifTags.Base.ImageWidth: width, ExifTags.Base.ImageLength: height}
            sizes |= {ExifTags.Base.ExifImageWidth: width, ExifTags.Base.ExifImageHeight: height}
            for tags in (exif, exif.get_ifd(ExifTags.IFD.Exif) if ExifTags.IFD.Exif in exif else {}):
                tags.update({tag: pixels for tag, pixels in sizes.items() if tag in tags})
    if target.suffix.lower() in JPEG_SUFFIXES:
        options |= {"quality": 95, "subsampling": "4:4:4", "xmp": xmp}
    else:
        options |= {"compress_level": 1, "pnginfo": PngImagePlugin.PngInfo()}
        if xmp:
            options["pnginfo"].add_itxt("XML:com.adobe.xmp", xmp)
    with replacing(target) as draft:
        Image.fromarray(picture).save(draft, **options)
