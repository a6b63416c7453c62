"""A calibration in words."""

import math

from uav_vloc.field.calibration.result import FOCAL, Calibration, Measure
from uav_vloc.field.finding import Finding, Level
from uav_vloc.settings import Settings

_RELIEF_SHARE = 0.06  # one sigma of the height, from take-off to the ground in view
_CONFUSED = {"mount_yaw_deg": "yaw_offset_deg", "yaw_offset_deg": "mount_yaw_deg"}
_CALIBRATE = "run `uav-vloc calibrate` on this recording, and use the file that it writes"


def findings(result: Calibration, settings: Settings, *, corrected: bool) -> list[Finding]:
    """With `corrected`, the measures that are taken will replace those given."""
    matched = (
        f"{result.frames} frames used; {result.anchors} of {result.tried} tried are on the map"
    )
    return [
        Finding(Level.OK, "recording", matched),
        *(
            finding_for(measure, result, corrected=corrected)
            for measure in result.measures.values()
        ),
        *_height(result, settings),
    ]


def finding_for(measure: Measure, result: Calibration, *, corrected: bool) -> Finding:
    name, kind = measure.name, measure.kind
    found, given = _in_words(measure, result)
    if measure.differs and (result.calibrated or name != FOCAL):
        level = Level.FAIL if measure.error > kind.harmful else Level.WARN
        if name in result.elsewhere or not corrected:
            remedy = result.elsewhere.get(name, _CALIBRATE)
            return Finding(level, name, f"{found}, not {given}", remedy)
    if name == FOCAL and measure.taken and not (result.calibrated or corrected):
        return Finding(Level.WARN, name, f"{found}, and the camera has no calibration", _CALIBRATE)
    if measure.told:
        return Finding(Level.OK, name, f"{found}; it was {given}" if measure.differs else found)
    if measure.taken:
        return Finding(Level.WARN, name, f"{found}, which is rough", kind.advice)
    within = "" if measure.sigma > 20 * kind.good else f" ({found})"
    return Finding(
        Level.WARN, name, f"this flight cannot tell it{within}; it stays {given}", kind.advice
    )


def _in_words(measure: Measure, result: Calibration) -> tuple[str, str]:
    """As found, and as given."""
    if measure.name != FOCAL:
        value, sigma, given = map(measure.text, (measure.value, measure.sigma, measure.given))
        found = f"{value} +- {sigma} {measure.kind.unit}"
        other = _CONFUSED.get(measure.name)
        if other and measure.taken and not result.measures[other].taken:
            found += f" if {other} is right"
        return found, given
    per_percent = result.camera.fx_px / (measure.value if measure.taken else measure.given)
    found = f"{per_percent * measure.value:.1f} +- {per_percent * measure.sigma:.1f} px"
    return found, f"{per_percent * measure.given:.1f}" if result.calibrated else "unknown"


def _height(result: Calibration, settings: Settings) -> list[Finding]:
    focal = result.measures[FOCAL]
    if result.height_factor is None or not (focal.told or result.calibrated):
        return []
    off = result.height_factor - 1
    found = f"the telemetry's is {abs(off):.0%} {'over' if off > 0 else 'under'} the images'"
    sigma = math.hypot(
        settings.height_sigma_percent / 100, _RELIEF_SHARE * result.height_over_takeoff
    )
    sigmas = abs(math.log(result.height_factor)) / sigma
    if sigmas < 2:
        return [Finding(Level.OK, "height", found)]
    causes = ["its unit or datum is wrong"]
    if result.height_over_takeoff:
        causes.append("the ground is not level with take-off (give the map a terrain)")
    if not focal.told:
        causes.insert(0, "the focal length is wrong (is the calibration for this lens and zoom?)")
    level = Level.FAIL if sigmas > 3 else Level.WARN
    return [Finding(level, "height", found, "find out whether " + ", or ".join(causes))]
