"""A window in which to draw the target's box. Tk, because OpenCV is installed without windows."""

from typing import Any

import cv2
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.track.boxes import Box

_SCREEN_SHARE = 0.85


def draw_box(bgr: NDArray) -> Box:
    advice = "give the target as --box X,Y,W,H"
    try:
        import tkinter
    except ImportError:
        raise InputError(f"drawing a box needs Python's tkinter; {advice}") from None
    try:
        window = tkinter.Tk()
    except tkinter.TclError:
        raise InputError(f"there is no display to draw a box on; {advice}") from None
    window.title("Drag a box round the target. Enter accepts it, Escape gives up")
    height_px, width_px = bgr.shape[:2]
    room = min(window.winfo_screenwidth() / width_px, window.winfo_screenheight() / height_px)
    zoom = min(1.0, _SCREEN_SHARE * room)
    shown = cv2.resize(bgr, None, None, zoom, zoom, cv2.INTER_AREA)
    photo = tkinter.PhotoImage(data=cv2.imencode(".ppm", shown)[1].tobytes())
    canvas = tkinter.Canvas(width=photo.width(), height=photo.height(), highlightthickness=0)
    canvas.create_image(0, 0, image=photo, anchor="nw")
    outline = canvas.create_rectangle(0, 0, 0, 0, outline="#50ff50", width=2)
    canvas.pack()
    start: list[int] = [0, 0]
    accepted: list[float] = []

    def press(event: Any) -> None:
        start[:] = event.x, event.y

    def accept(_: Any) -> None:
        accepted[:] = (value / zoom for value in canvas.coords(outline))
        window.destroy()

    canvas.bind("<Button-1>", press)
    canvas.bind("<B1-Motion>", lambda event: canvas.coords(outline, [*start, event.x, event.y]))
    window.bind("<Return>", accept)
    window.bind("<Escape>", lambda _: window.destroy())
    window.mainloop()
    if not any(accepted):
        raise InputError(f"no box was drawn; draw one, or {advice}")
    left, top, right, bottom = accepted  # Tk keeps the corners in order
    return Box(left, top, right - left, bottom - top)
