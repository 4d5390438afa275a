"""report.html in a real browser, opened from disk."""

import io
import shutil
from pathlib import Path

import numpy as np
import py360convert
from PIL import Image
from playwright.sync_api import expect

from runs import published_to, results_from, set_of, study_of
from support import save, scene

NAMES = ["a b#c?%20", "<b>東京&'"]


def open_report(page, folder):
    page.goto(Path(folder, "report.html").resolve().as_uri())


def shown(page, side):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return np.asarray(Image.open(io.BytesIO(page.locator("canvas").nth(side).screenshot())).convert("RGB"), float)


def difference(view, panorama, yaw, pitch, field):
    """From py360convert's view, in levels. The outermost pixels may belong to the page."""
    height, width, _ = view.shape
    tall = 2 * np.degrees(np.arctan(np.tan(np.radians(field / 2)) * height / width))
    return np.abs(view - py360convert.e2p(panorama.astype(float), (field, tall), yaw, pitch, (height, width)))[
        2:-2, 2:-2
    ].mean()


def test_the_viewer_turns_and_compares_any_two(page):
    sources = ("_reference", "one", "two")
    pictures = {
        (source, name): scene(3 * n + s, 256) for s, source in enumerate(sources) for n, name in enumerate(NAMES)
    }
    files = {
        f"images/{s}/x4/{name}.png": save(f"made/{s}/{name}.png", picture) for (s, name), picture in pictures.items()
    }
    published_to("first", results_from({"one": [21, 22], "two": [31, 32]}, names=NAMES), files)
    shutil.rmtree("made")
    open_report(page, Path("first").rename("moved #1"))
    captions = page.locator(".pane output")
    expect(captions.nth(1)).to_have_text("WS-PSNR 31.00 dB")
    page.locator("#viewer-zoom").fill("0")
    before = shown(page, 0)
    assert difference(before, pictures["_reference", NAMES[0]], 0, 0, 100) < 1.5
    assert difference(shown(page, 1), pictures["two", NAMES[0]], 0, 0, 100) < 1.5

    # Across the seam, until the north pole is in view.
    box = page.locator("canvas").first.bounding_box()
    for _ in range(2):
        page.mouse.move(box["x"] + 10, box["y"] + 10)
        page.mouse.down()
        page.mouse.move(box["x"] + 510, box["y"] + 210, steps=3)
        page.mouse.up()
    yaw, pitch = -1000 * 100 / box["width"], 400 * 100 / box["width"]
    assert np.abs(shown(page, 0) - before).mean() > 10
    assert difference(shown(page, 0), pictures["_reference", NAMES[0]], yaw, pitch, 100) < 2

    page.get_by_role("combobox", name="Left view").select_option(label="one")
    page.get_by_role("link", name=NAMES[1]).click()
    expect(captions).to_have_text(["WS-PSNR 22.00 dB", "WS-PSNR 32.00 dB"])
    assert difference(shown(page, 0), pictures["one", NAMES[1]], yaw, pitch, 100) < 2
    assert difference(shown(page, 1), pictures["two", NAMES[1]], yaw, pitch, 100) < 2

    shutil.rmtree("moved #1/images/two")
    page.reload()
    expect(captions.nth(1)).to_have_text("This picture is not in the images folder.")


def test_tables_sort_by_value_and_a_large_run_loads_two_pictures(page):
    random = np.random.default_rng(0)
    decibels = {f"m{number}": random.normal(mean, 1, 300) for number, mean in enumerate([9, 100, *range(20, 27)])}
    picture = save("picture.png", scene(0))
    files = {f"images/{method}/x4/image{n}.png": picture for method in ["_reference", *decibels] for n in range(300)}
    published_to("out", results_from(decibels), files)
    loaded = []
    page.on("request", lambda request: loaded.append(request.url))
    open_report(page, "out")
    assert len([url for url in loaded if "/images/" in url]) == 2
    assert all(url.startswith("file:") for url in loaded)
    assert Path("out/report.html").stat().st_size < 300_000

    table = page.locator("table").first
    for first in ("m1", "m0"):
        table.get_by_role("button", name="WS-PSNR (dB)").click()
        expect(table.locator("tbody td").first).to_have_text(first)
    expect(page.locator("#images-metric")).to_have_value("WS-PSNR (dB)")
    page.locator("#images-metric").select_option(label="VP-SSIM")
    page.locator("#images").get_by_role("button", name="m2").click()
    cells = page.locator("#images tbody tr").first.locator("td")
    expect(cells.first).to_have_text(f"image{decibels['m2'].argmax()}")
    expect(cells.nth(3)).to_have_text(f"{decibels['m2'].max() / 100:.4f}")
    expect(page.locator("#images tbody tr")).to_have_count(300)


def test_each_test_set_has_its_own_images_and_published_rows_stay_apart(page):
    pictures = {"first": scene(1, 256), "../<b>#2": scene(2, 256)}
    parts = []
    for count, (name, picture) in zip((3, 2), pictures.items(), strict=True):
        path = save(f"made/{count}.png", picture)
        files = {f"images/{m}/x4/image{n}.png": path for m in ("_reference", "one", "two") for n in range(count)}
        levels = 10 * count + np.arange(count)
        parts.append(set_of(name, {"one": levels, "two": levels + 5}, (4, 8), files=files))
    published = [{"label": "Theirs", "source": "S", "scores": [{"test": "first", "scale": 4, "ws_psnr": 99}]}]
    open_report(page, published_to("out", study_of(*parts, published=published)))
    page.locator("#viewer-zoom").fill("0")
    page.locator("#viewer-image").select_option(label="image2")
    expect(page.locator(".pane output").nth(1)).to_have_text("WS-PSNR 37.00 dB")
    assert difference(shown(page, 1), pictures["first"], 0, 0, 100) < 1.5
    page.locator("#viewer-scale").select_option(label="../<b>#2 ×4")
    expect(page.locator("#viewer-image option")).to_have_count(2)
    expect(page.locator(".pane output").nth(1)).to_have_text("WS-PSNR 25.00 dB")
    assert difference(shown(page, 1), pictures["../<b>#2"], 0, 0, 100) < 1.5
    page.locator("#images-scale").select_option(label="../<b>#2 ×8")
    expect(page.locator("#images tbody td")).to_have_text(["image0", "16.00", "21.00", "image1", "17.00", "22.00"])

    table = page.locator("table").first
    expect(table.locator("thead tr").first.locator("th")).to_have_text(["", *pictures, ""])
    table.get_by_role("button", name="WS-PSNR (dB)").first.click()
    expect(table.locator("tbody td:first-child")).to_have_text(["two", "one", "Published", "Theirs‡1"])
