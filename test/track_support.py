"""A small scene that the tracker's tests share."""

from functools import cache

import cv2
import numpy as np

from uav_vloc.localize.types import Frame
from uav_vloc.sim.world import draw_world
from uav_vloc.track.boxes import Box

RED, BLUE = (40, 40, 210), (200, 90, 30)


@cache
def _ground():
    return cv2.resize(draw_world(400, 1, 0), None, None, 2, 2)


def scene(index, cars, camera_px=(0, 0)):
    """A 480 x 320 frame at 10 Hz. Cars are x, y on the ground and colour; the first is boxed."""
    left, top = np.add(camera_px, 100)
    bgr = _ground().copy()
    for x, y, colour in cars:
        car = bgr[100 + y : 118 + y, 100 + x : 134 + x]
        car[:], car[2:-2, 6:26], car[3:-3, 10:21] = colour, (30, 30, 30), colour
    box = Box(cars[0][0] - camera_px[0], cars[0][1] - camera_px[1], 34, 18) if cars else None
    return Frame(bgr[top : top + 320, left : left + 480].copy(), index / 10), box


def drive(count):
    return [scene(index, [(100 + 6 * index, 150, RED)]) for index in range(count)]


def write_sequence(folder, frames):
    folder.mkdir(parents=True)
    video = cv2.VideoWriter(
        str(folder / "video.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (480, 320)
    )
    lines = ["frame,x,y,w,h"]
    for index, (frame, box) in enumerate(frames):
        video.write(frame.bgr)
        lines.append(",".join(map(str, [index, *(box or [""] * 4)])))
    video.release()
    (folder / "boxes.csv").write_text("\n".join(lines))
    return folder
