"""One model from groups of photos that COLMAP left apart.

It joins a photo only by points that two others see. Strips with thin overlap share ground in pairs
alone, and each is then placed with its own errors and its own focal length. Once all lie roughly
in place, those pairs' matches can pull them together.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pycolmap
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from uav_vloc.survey.features import Features
from uav_vloc.survey.matches import Link
from uav_vloc.survey.model import Part, place_model
from uav_vloc.survey.options import Options
from uav_vloc.survey.pairs import Pair
from uav_vloc.survey.reconstruct import colmap_camera
from uav_vloc.survey.site import Site
from uav_vloc.survey.surface import Relief
from uav_vloc.survey.view import View


def join_parts(
    parts: Sequence[Part],
    features: Sequence[Features],
    links: Mapping[Pair, Link],
    site: Site,
    options: Options,
) -> list[Part]:
    """Those that share photos or matches become one, if the positions then still place it."""
    photos, joined = [each.photo for each in features], []
    for linked in _linked(parts, links):
        whole = None
        if len(linked) > 1:
            model = _joint_model(linked, features, links)
            # Twice: the first time it is far from its end, and still holds false matches.
            if place_model(model, photos, site, options):
                whole = place_model(model, photos, site, options)
        joined += [whole] if whole else linked
    return joined


def _linked(parts: Sequence[Part], links: Mapping[Pair, Link]) -> list[list[Part]]:
    """The parts, in sets that share photos or matches. Each set keeps their order."""
    together = DisjointSet(index for part in parts for index in part.views)
    within = [(min(part.views), index) for part in parts for index in part.views]
    for a, b in (*within, *links):
        if a in together and b in together:
            together.merge(a, b)
    sets: dict[int, list[Part]] = {}
    for part in parts:
        sets.setdefault(together[min(part.views)], []).append(part)
    return list(sets.values())


def _joint_model(
    parts: Sequence[Part], features: Sequence[Features], links: Mapping[Pair, Link]
) -> pycolmap.Reconstruction:
    """Not yet adjusted. A photo or a lens that is in several parts starts as in the first."""
    views: dict[int, View] = {}
    for part in parts:
        views |= {index: view for index, view in part.views.items() if index not in views}
    relief = Relief(np.concatenate([part.points_m for part in parts]))
    model, ground_m = pycolmap.Reconstruction(), {}
    camera_ids: dict[object, int] = {}
    for index, view in views.items():
        photo, pose, keypoints = features[index].photo, view.pose, features[index].positions_px()
        if photo.lens not in camera_ids:
            camera = colmap_camera(photo.size_px, pose.camera)
            camera.camera_id = camera_ids[photo.lens] = len(camera_ids) + 1
            model.add_camera_with_trivial_rig(camera)
        turn = pose.grid_from_optical.T
        model.add_image_with_trivial_frame(
            pycolmap.Image(photo.name, keypoints, camera_ids[photo.lens], index + 1),
            pycolmap.Rigid3d(pycolmap.Rotation3d(turn), -turn @ pose.position_m),
        )
        ground_m[index] = relief.seen_m(pose, keypoints - 0.5)
    inside = {(a, b): link for (a, b), link in links.items() if a in views and b in views}
    for track in _tracks(inside):
        # Rays from two groups may not meet yet, so a point starts on the ground.
        point_m = sum(ground_m[index][keypoint] for index, keypoint in track) / len(track)
        if np.isfinite(point_m).all():
            sightings = [pycolmap.TrackElement(index + 1, keypoint) for index, keypoint in track]
            model.add_point3D(point_m, pycolmap.Track(sightings))
    return model


def _tracks(links: Mapping[Pair, Link]) -> Iterator[list[list[int]]]:
    """Each chain of matches, as photos and keypoints; but none that meets one photo twice."""
    ends: NDArray = np.concatenate(
        [np.dstack(np.broadcast_arrays(pair, link.indices())) for pair, link in links.items()]
    )
    nodes, edges = np.unique(ends.reshape(-1, 2), axis=0, return_inverse=True)
    graph = coo_matrix((np.ones(len(ends)), tuple(edges.reshape(-1, 2).T)), (len(nodes),) * 2)
    _, labels = connected_components(graph, directed=False)
    for track in np.split(nodes[np.argsort(labels)], np.cumsum(np.bincount(labels))[:-1]):
        if len(set(track[:, 0].tolist())) == len(track):
            yield track.tolist()
