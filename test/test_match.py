"""`uav-vloc match`. Most tests run VGG-16's shape with random weights, so need no download."""

import json
import struct

import cv2
import numpy as np
import pytest
import rasterio
import torch

from uav_vloc.cli.main import main
from uav_vloc.cli.match import METHOD_NAMES
from uav_vloc.errors import InputError
from uav_vloc.matching import finder, sizing
from uav_vloc.matching.finder import METHODS, Finder
from uav_vloc.matching.zoomed import Zoom
from uav_vloc.nets import plain, taps
from uav_vloc.nets.export import export_onnx
from uav_vloc.nets.layers import VGG16
from uav_vloc.nets.vgg import Vgg
from uav_vloc.recordings.pictures import read_picture
from uav_vloc.settings import Settings
from uav_vloc.track.boxes import overlap

SETTINGS = Settings(runner="cpu", threads=1)
_noise = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
IMAGE = cv2.resize(_noise, (161, 123), interpolation=cv2.INTER_CUBIC)
X, Y, W, H = 93, 37, 42, 30
CUT_OUT = IMAGE[Y : Y + H, X : X + W]


def random_vgg(layer):
    torch.manual_seed(0)
    model = Vgg(VGG16[:layer]).eval()
    for name, values in model.named_parameters():
        if name.endswith("weight"):
            torch.nn.init.kaiming_normal_(values)
    return model


@pytest.fixture
def random_weights(monkeypatch, tmp_path_factory):
    def graph(name, make_model):
        path = tmp_path_factory.getbasetemp() / f"random-vgg-{name}.onnx"
        if not path.exists():
            export_onnx(make_model(), path)
        return path

    monkeypatch.setattr(plain, "vgg_graph", lambda n, _: graph(n, lambda: random_vgg(n)))
    monkeypatch.setattr(taps, "imagenet_vgg", lambda layer, _: random_vgg(layer))
    monkeypatch.setattr(taps, "cached_graph", lambda _, name, make_model: graph(name, make_model))


@pytest.fixture
def match(tmp_path, monkeypatch, capfd, random_weights):
    """Runs the command beside template.png and image.png: its JSON, or its one line of error."""
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("template.png", CUT_OUT)
    cv2.imwrite("image.png", IMAGE)

    def run(arguments):
        with pytest.raises(SystemExit) as stop:
            main(["match", *arguments.split(), "--runner", "cpu"])
        out, err = capfd.readouterr()
        if not stop.value.code:
            return json.loads(out)
        assert (out, err.count("\n")) == ("", 1)
        return err

    return run


@pytest.mark.parametrize("layer", [1, 3, 9, 10])
def test_cells_in_windows_are_those_of_one_pass_in_torch(random_weights, monkeypatch, layer):
    monkeypatch.setattr(plain, "_WINDOW_PX", 64)
    rgb = (IMAGE[..., ::-1] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        expected = random_vgg(layer)(torch.tensor(rgb.transpose(2, 0, 1)[None]).float())
    cells = plain.PlainVgg.open(layer, SETTINGS).cells(IMAGE)
    # Arm processors may multiply in bfloat16.
    tolerance = 0.02 * float(expected.max())
    np.testing.assert_allclose(cells, expected[0].permute(1, 2, 0).numpy(), atol=tolerance)


def test_each_tap_is_its_layer_on_the_common_grid(random_weights):
    image = IMAGE[:32, :48]
    cells = taps.VggTaps.open(SETTINGS).cells(image)
    for name, layer in taps.TAPS.items():
        with torch.no_grad():
            planes = random_vgg(13).features[: {2: 4, 5: 9, 9: 16, 13: 23}[layer]](
                torch.from_numpy(taps.imagenet_input(image[None]))
            )[0]
        method = cv2.INTER_LINEAR if layer == 13 else cv2.INTER_AREA
        expected = np.dstack([cv2.resize(p, (12, 8), interpolation=method) for p in planes.numpy()])
        np.testing.assert_allclose(cells[name], expected, atol=0.02 * expected.max())


@pytest.mark.parametrize("box", [(60, 45, 22, 19), (11, 20, 133, 70)])
def test_a_zoomed_score_belongs_to_the_pixel_that_it_came_from(box):
    x, y, w, h = box
    zoom = Zoom.choose((h, w), IMAGE.shape, 200_000, 32)
    template = zoom.of(IMAGE[y : y + h, x : x + w])
    assert 30 < np.sqrt(template[..., 0].size) < 52
    heat = cv2.matchTemplate(zoom.of(IMAGE), template, cv2.TM_CCOEFF_NORMED)
    assert cv2.minMaxLoc(zoom.undone(heat, 1, (124 - h, 162 - w)))[3] == (x, y)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_a_noisy_picture(match, method):
    noise = np.random.default_rng(1).normal(0, 15, CUT_OUT.shape)
    cv2.imwrite("noisy.png", (CUT_OUT + noise).clip(0, 255).astype(np.uint8))
    found = match(f"noisy.png image.png --method {method}")
    assert list(found) == ["x", "y", "w", "h", "score"]
    assert (found["x"], found["y"]) == pytest.approx((X, Y), abs=2)
    assert (found["w"], found["h"]) == (W, H)
    assert found["score"] > 0


@pytest.mark.parametrize("box", [(X, Y, W, H), (7, 90, 6, 9), (118, 72, 43, 51), (0, 0, 161, 123)])
@pytest.mark.parametrize("option", ["", "--method blend"])
def test_a_cut_out_is_placed_to_the_pixel(match, box, option):
    x, y, w, h = box
    cv2.imwrite("template.png", IMAGE[y : y + h, x : x + w])
    assert tuple(match(f"template.png image.png {option}").values())[:4] == box


@pytest.mark.parametrize("x", [10, 60, 110])
def test_of_like_shapes_the_one_in_the_templates_colour_is_found(match, x):
    markers = np.full((60, 160, 3), 200, np.uint8)
    for left, bgr in ((10, (0, 0, 255)), (60, (255, 0, 0)), (110, (90, 90, 90))):
        cv2.circle(markers, (left + 20, 30), 12, bgr, -1)
    cv2.imwrite("image.png", markers)
    cv2.imwrite("template.png", markers[10:50, x : x + 40])
    assert tuple(match("template.png image.png").values())[:2] == (x, 10)


@pytest.mark.parametrize("zoom_xy", [(1.25, 1.25), (1.25, 1.0)])
def test_the_default_follows_an_object_that_has_grown(match, zoom_xy):
    cv2.imwrite("image.png", cv2.resize(IMAGE, None, fx=zoom_xy[0], fy=zoom_xy[1]))
    truth = np.multiply((X, Y, W, H), zoom_xy * 2)
    rigid, sized = (
        overlap(list(match(f"template.png image.png {option}").values())[:4], truth)
        for option in ("--method blend", "")
    )
    assert sized > max(rigid + 0.05, 0.75)


def test_a_box_that_cuts_through_cells_takes_its_share_of_each():
    values = np.array([[1.0, 2.0, 4.0], [8.0, 16.0, 32.0]])
    middles, sizes = (
        np.array([[1.5, 1.0], [1.25, 0.5], [0, 0]]),
        np.array([[3, 2], [1.5, 1], [2, 4]]),
    )
    assert sizing._box_sums(values, middles, sizes) == pytest.approx([63, 0.5 + 2, 1 + 8])


def test_a_sized_box_stops_at_the_images_edge(match, monkeypatch):
    monkeypatch.setattr(finder, "refitted", lambda *_: (np.full(2, -50), np.full(2, 200)))
    cv2.imwrite("image.png", cv2.resize(IMAGE, (190, 140)))
    assert tuple(match("template.png image.png --method sized").values())[:4] == (0, 0, 190, 140)


def test_a_sliver_too_long_to_be_sized_keeps_its_box():
    sliver, image = np.zeros((4, 900, 3), np.uint8), np.zeros((12, 2700, 3), np.uint8)
    assert Finder(SETTINGS)._refit(sliver, image, 900, 4) == (900, 4, 900, 4)


def test_an_image_too_long_for_the_blend_is_still_searched(match):
    cv2.imwrite("long.png", np.hstack([IMAGE[::-1, ::-1]] * 12 + [IMAGE])[30:70])
    assert match("template.png long.png")["x"] == 12 * 161 + X
    assert "too large for a template" in match("template.png long.png --method cooccurrence")


def test_the_box_stays_inside_the_image(random_weights):
    found = Finder(SETTINGS).find(IMAGE[-27:, -27:], IMAGE[1:-2, 1:-2], "correlation")
    assert (found.x + found.w, found.y + found.h) == (158, 120)


def test_a_georeferenced_image_gives_the_place_of_the_boxs_centre(match):
    corner = rasterio.Affine(1e-5, 0, -117.5, 0, -2e-5, 34.0)
    with rasterio.open("map.tif", "w", "GTiff", 161, 123, 3, "EPSG:4326", corner, "uint8") as tif:
        tif.write(IMAGE.transpose(2, 0, 1)[::-1])
    found = match("template.png map.tif")
    assert found["lat_deg"] == pytest.approx(34.0 - 2e-5 * (Y + H / 2), abs=1e-8)
    assert found["lon_deg"] == pytest.approx(-117.5 + 1e-5 * (X + W / 2), abs=1e-8)


def test_a_photo_is_searched_as_a_viewer_shows_it(match, tmp_path):
    jpeg = cv2.imencode(".jpg", cv2.rotate(IMAGE, cv2.ROTATE_90_COUNTERCLOCKWISE))[1].tobytes()
    turn_clockwise = b"Exif\0\0II*\0" + struct.pack("<IHHHIII", 8, 1, 0x112, 3, 1, 6, 0)
    segment = b"\xff\xe1" + struct.pack(">H", len(turn_clockwise) + 2) + turn_clockwise
    (tmp_path / "phone.jpg").write_bytes(jpeg[:2] + segment + jpeg[2:])
    found = match("template.png phone.jpg")
    assert (found["x"], found["y"]) == (X, Y)


def test_the_heat_map_is_hottest_at_the_boxs_centre(match):
    match("template.png image.png --heatmap out/heat.png")
    picture = cv2.imread("out/heat.png")
    assert picture[Y, X].tolist() == picture[Y + H - 1, X + W - 1].tolist() == [0, 255, 0]
    picture[(picture == [0, 255, 0]).all(2)] = 0
    heat = (picture - 0.3 * IMAGE).sum(2)
    assert divmod(heat.argmax(), 161) == pytest.approx((Y + H / 2, X + W / 2), abs=3)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ("absent.png image.png", "absent.png: no such file"),
        ("template.png notes.png", "notes.png: cannot be read"),
        ("template.png cut.png", "cut.png: is cut off"),
        ("template.png cut.jpg", "cut.jpg: is cut off"),
        ("template.png huge.pgm", "huge.pgm: 6000 x 5000 is over the limit of 25,000,000"),
        ("image.png template.png", "image.png in template.png: the template, 161 x 123, does not"),
        ("blank.png image.png", "the template is blank"),
        ("template.png blank.png", "the image is blank"),
        ("speck.png image.png", "the template, 9 x 3, is under 4 px"),
        ("template.png image.png --method sift", "not one of " + ", ".join(METHOD_NAMES)),
        ("template.png image.png --heatmap heat.txt", "heat.txt: name a .png or .jpg"),
        ("template.png image.png --heatmap ./image.png", "image.png: is one of the inputs"),
    ],
)
def test_bad_input_gets_one_line_and_changes_no_file(match, tmp_path, arguments, message):
    for name in ("notes.png", "heat.png"):
        (tmp_path / name).write_text("earlier")
    for suffix in (".png", ".jpg"):
        (tmp_path / f"cut{suffix}").write_bytes(cv2.imencode(suffix, IMAGE)[1].tobytes()[:5000])
    (tmp_path / "huge.pgm").write_bytes(b"P5\n6000 5000\n255\n" + bytes(6000))
    cv2.imwrite("blank.png", np.full((50, 50), 90, np.uint8))
    cv2.imwrite("speck.png", IMAGE[:3, :9])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in match(f"--heatmap heat.png {arguments}")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "rows, columns, message",
    [(3000, 3000, "2.31 GB, over the limit of 1.7 GB"), (1200, 1200, "17,280,000,000 pairs")],
)
def test_work_past_the_limits_is_refused_before_it_starts(monkeypatch, rows, columns, message):
    monkeypatch.delattr(plain, "vgg_graph")
    image = cv2.resize(IMAGE, (columns, rows))
    with pytest.raises(InputError, match=message):
        Finder(SETTINGS).find(image[:10, :1200], image, "fused")


@pytest.fixture
def bench(tmp_path, monkeypatch, capfd, random_weights):
    """Runs on two pairs, the second of them labelled half a box off."""
    monkeypatch.chdir(tmp_path)
    for name, x in (("pair1", X), ("pair2", X - W / 2)):
        cv2.imwrite(f"{name}_frm1_a_10.png", IMAGE[5:, 3:])
        cv2.imwrite(f"{name}_frm2_a_30.png", IMAGE)
        (tmp_path / f"{name}_frm1_a_10.txt").write_text(f"{X - 3},{Y - 5},{W},{H}")
        (tmp_path / f"{name}_frm1_a_30.txt").write_text(f"{x} {Y} {W} {H}\r\n")

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["bench", "--templates", ".", *arguments, "--runner", "cpu"])
        return capfd.readouterr()[bool(stop.value.code)]

    return run


def test_bench_scores_and_plots_each_method(bench, tmp_path):
    found = json.loads(
        bench(
            "--json", "--plot", "plot.html", "--skip=cooccurrence", "--skip=blend", "--skip=sized"
        )
    )
    assert list(found) == ["fused", "correlation", "qatm", "ncc"]
    assert found["fused"]["auc"] == found["ncc"]["auc"] == pytest.approx((1 + 1 / 3) / 2)
    assert found["ncc"]["over_half"] == 0.5
    assert "ncc (0.667)" in (tmp_path / "plot.html").read_text("utf-8")


@pytest.mark.parametrize(
    "box, message",
    [("1,2,3", "should hold one box"), ("1,2,nan,4", "should hold"), ("900,1,9,9", "lies outside")],
)
def test_bench_names_a_bad_box(bench, tmp_path, box, message):
    (tmp_path / "pair1_frm1_a_10.txt").write_text(box)
    assert message in bench().partition("pair1_frm1_a_10")[2]


@pytest.mark.parametrize("zoom_xy", [(1.25, 1.25), (0.8, 0.8), (1.25, 1.0)])
def test_imagenet_features_follow_a_change_of_size(data, zoom_xy):
    image = read_picture(min((data / "naip" / "test").glob("*.tif")))[:123, :161]
    zoomed = cv2.resize(image, None, fx=zoom_xy[0], fy=zoom_xy[1])
    find, truth = Finder(SETTINGS).find, np.multiply((X, Y, W, H), zoom_xy * 2)
    found = (find(image[Y : Y + H, X : X + W], zoomed, method) for method in ("blend", "sized"))
    rigid, sized = (overlap([box.x, box.y, box.w, box.h], truth) for box in found)
    assert sized > max(rigid + 0.05, 0.75)


@pytest.mark.parametrize("method", ["blend", "sized"])
def test_imagenet_features_find_ground_in_another_year(data, method):
    find, errors_px = Finder(SETTINGS).find, []
    for path in sorted((data / "naip" / "test").glob("*_2016_*.tif"))[:5]:
        later = path.with_name(path.name.replace("2016", "2020"))
        found = find(read_picture(path)[50:140, 130:220], read_picture(later), method)
        errors_px.append(np.hypot(found.x - 130, found.y - 50))
    assert len(errors_px) == 5
    assert max(errors_px) < 5
