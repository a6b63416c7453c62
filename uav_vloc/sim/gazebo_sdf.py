"""The SDF text of a world with level, textured ground, for Gazebo Harmonic and later."""

from collections.abc import Iterable
from dataclasses import dataclass
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from uav_vloc.geometry.geodesy import LocalGrid

SIGNATURE = "Written by uav-vloc sim world"
# What PX4's vehicles need. Named here, the world runs with PX4's server.config or without it.
_SYSTEMS = {
    "physics": "Physics",
    "user-commands": "UserCommands",
    "scene-broadcaster": "SceneBroadcaster",
    "contact": "Contact",
    "imu": "Imu",
    "air-pressure": "AirPressure",
    "air-speed": "AirSpeed",
    "apply-link-wrench": "ApplyLinkWrench",
    "navsat": "NavSat",
    "magnetometer": "Magnetometer",
    "sensors": "Sensors",
}
_STEP_S = 0.004  # the period of PX4's simulated IMU
_SLAB_M = (100_000, 100_000, 10)  # a box: physics engines cut a plane short


@dataclass(frozen=True)
class Patch:
    """A rectangle of ground. The top of its picture is north."""

    picture: str  # relative to the SDF file
    centre_east_north_m: tuple[float, float]
    size_m: tuple[float, float]


def world_sdf(name: str, grid: LocalGrid, elevation_m: float, patches: Iterable[Patch]) -> bytes:
    """x is east and y is true north, from the grid's origin. The ground is at z = 0."""
    sdf = Element("sdf", version="1.9")
    sdf.append(ElementTree.Comment(f" {SIGNATURE} "))
    world = SubElement(sdf, "world", name=name)
    _fill(SubElement(world, "physics", type="ode"), max_step_size=_STEP_S, real_time_factor=1)
    for file, system in _SYSTEMS.items():
        SubElement(
            world, "plugin", filename=f"gz-sim-{file}-system", name=f"gz::sim::systems::{system}"
        )
    _fill(
        world,
        spherical_coordinates={
            "surface_model": "EARTH_WGS84",
            "world_frame_orientation": "ENU",
            "latitude_deg": grid.origin_lat_deg,
            "longitude_deg": grid.origin_lon_deg,
            "elevation": elevation_m,
        },
        scene={"ambient": _grey(0.4), "background": _grey(0.7), "grid": "false"},
    )
    _fill(
        SubElement(world, "light", name="sun", type="directional"),
        direction=(0, 0, -1),
        diffuse=_grey(1),
        intensity=1.4,  # the camera then sees about the levels of the imagery
        specular=_grey(0),  # a glint would follow the camera
        cast_shadows="false",  # the imagery has its own
    )
    _add_ground(world, patches)
    ElementTree.indent(sdf)
    return ElementTree.tostring(sdf, "utf-8", xml_declaration=True) + b"\n"


def _add_ground(world: Element, patches: Iterable[Patch]) -> None:
    model = _fill(SubElement(world, "model", name="ground"), static="true")
    link = SubElement(model, "link", name="link")
    _fill(
        SubElement(link, "collision", name="slab"),
        pose=(0, 0, -_SLAB_M[2] / 2, 0, 0, 0),
        geometry={"box": {"size": _SLAB_M}},
    )
    for index, patch in enumerate(patches):
        _fill(
            SubElement(link, "visual", name=f"tile_{index}"),
            pose=(*patch.centre_east_north_m, 0, 0, 0, 0),
            cast_shadows="false",
            geometry={"plane": {"normal": (0, 0, 1), "size": patch.size_m}},
            material={
                "ambient": _grey(1),
                "diffuse": _grey(1),
                "specular": _grey(0),
                "pbr": {"metal": {"albedo_map": patch.picture, "roughness": 1, "metalness": 0}},
            },
        )


def _grey(level: float) -> tuple[float, ...]:
    return level, level, level, 1


def _fill(parent: Element, **children: object) -> Element:
    """Adds a child for each name: a dict nests, and a tuple is a row of numbers."""
    for tag, value in children.items():
        child = SubElement(parent, tag)
        if isinstance(value, dict):
            _fill(child, **value)
        elif isinstance(value, tuple):
            child.text = " ".join(f"{number:.12g}" for number in value)
        else:
            child.text = str(value)
    return parent
