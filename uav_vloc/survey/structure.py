"""Structure from motion, step by step: features, pairs, matches, models, placement."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from uav_vloc.errors import InputError
from uav_vloc.survey.features import Features, find_features
from uav_vloc.survey.join import join_parts
from uav_vloc.survey.matches import Link, link_pairs
from uav_vloc.survey.model import Part, place_model
from uav_vloc.survey.options import Options
from uav_vloc.survey.pairs import Pair, pairs_by_position, pairs_by_retrieval
from uav_vloc.survey.photos import MIN_PHOTOS, LeftOut, Photo, Reason, find_photos
from uav_vloc.survey.reconstruct import reconstruct
from uav_vloc.survey.rim import rim_views
from uav_vloc.survey.site import Site
from uav_vloc.survey.view import View

_FAR_M, _FAR_SIGMAS = 25.0, 5.0  # beyond both, a photo is not where it says


class NoModelError(InputError):
    """The photos could be read, but gave no placed model."""


@dataclass(frozen=True)
class Structure:
    site: Site
    views: list[View]
    points_m: NDArray  # (P, 3)
    left_out: LeftOut
    figures: dict[str, float]  # as report.json has them


def find_structure(
    folder: Path, work: Path, options: Options, say: Callable[[str], None]
) -> Structure:
    photos, left_out = find_photos(folder)
    Site.of([photo.tags for photo in photos], options.takeoff_amsl_m)  # refuses before the work
    say(f"finding {options.features} features in {len(photos)} photos")
    features, unreadable = find_features(photos, options, work)
    left_out |= unreadable
    photos = [each.photo for each in features]
    if sum(photo.tags.lat_lon_deg is not None for photo in photos) < MIN_PHOTOS:
        raise InputError(f"{folder}: too many are cut off or damaged: {', '.join(unreadable)}")
    site = Site.of([photo.tags for photo in photos], options.takeoff_amsl_m)

    say(f"matching them by {options.pairs}")
    if not (links := _link(features, site, options, work)):
        raise NoModelError(
            f"{folder}: no two of its photos overlap, or they show too little detail"
        )
    say(f"reconstructing from {len(links)} overlapping pairs")
    if not (models := reconstruct(features, links, options, work)):
        raise NoModelError(
            f"{folder}: its photos overlap too little for a model, or were taken from one spot; "
            "fly with 70% overlap along and 60% across"
        )
    modelled = {image_id - 1 for model in models for image_id in model.reg_image_ids()}
    parts = [part for model in models if (part := place_model(model, photos, site, options))]
    parts = join_parts(parts, features, links, site, options)
    views = _trusted_views(parts, site)
    if not views:
        raise NoModelError(
            f"{folder}: the photos' GNSS positions cannot place the model: they are too few, "
            "too close together, or do not fit how the photos lie"
        )
    off_m = [_off_m(view, index, site) for index, view in views.items()]
    points_m = np.concatenate([part.points_m for part in parts])
    views |= (rim := rim_views(features, links, views, points_m, site.enu_m))
    left_out |= _reasons(photos, links, modelled, parts, views)
    inliers, candidates = np.array([(link.inliers, link.candidates) for link in links.values()]).T
    errors_px = np.concatenate([part.errors_px for part in parts])
    figures = {
        "images": len(views) + len(left_out),
        "registered": len(views),
        "rim": len(rim),
        "points": len(errors_px),
        "reprojection_px": round(float(errors_px.mean()), 3),
        "pairs": len(links),
        "inliers": int(inliers.sum()),
        "inlier_ratio": round(float(np.mean(inliers / candidates)), 3),
        "parts": len(parts),
        "gnss_rms_m": round(float(np.sqrt(np.nanmean(np.square(off_m)))), 2),
    }
    return Structure(site, list(views.values()), points_m, left_out, figures)


def _link(
    features: Sequence[Features], site: Site, options: Options, work: Path
) -> dict[Pair, Link]:
    links, wanting = {}, set(range(len(features)))
    if options.pairs == "position":
        near = pairs_by_position(site.enu_m[:, :2], options.neighbours)
        links = link_pairs(features, near, options, work)
        # Retrieval is left with the photos whose position is missing, or found them no partner.
        wanting -= {i for pair in links for i in pair if np.isfinite(site.enu_m[i, 0])}
    alike = pairs_by_retrieval(features, sorted(wanting), options.neighbours)
    return links | link_pairs(features, alike, options, work)


def _trusted_views(parts: Sequence[Part], site: Site) -> dict[int, View]:
    """Each photo's view in the first part that does not put it far from its position."""
    return {
        index: view
        for part in reversed(parts)
        for index, view in part.views.items()
        if not _off_m(view, index, site) > max(_FAR_M, _FAR_SIGMAS * part.sigma_m)
    }


def _off_m(view: View, index: int, site: Site) -> float:
    """NaN for a photo with no position."""
    return float(np.linalg.norm(view.pose.position_m[:2] - site.enu_m[index, :2]))


def _reasons(
    photos: Sequence[Photo],
    links: Mapping[Pair, Link],
    modelled: set[int],
    parts: Sequence[Part],
    views: Mapping[int, View],
) -> LeftOut:
    """For each photo with no view, the first step that it did not pass."""
    passed = {
        Reason.NO_OVERLAP: {index for pair in links for index in pair},
        Reason.UNREGISTERED: modelled,
        Reason.UNPLACED: {index for part in parts for index in part.views},
        Reason.OFF_POSITION: set(views),
    }
    return {
        photo.name: next(reason for reason, indices in passed.items() if index not in indices)
        for index, photo in enumerate(photos)
        if index not in views
    }
