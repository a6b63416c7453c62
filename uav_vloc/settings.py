"""Every setting of the localiser, with its default. The CLI and the node both fill this in."""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from uav_vloc.errors import InputError

_Self = TypeVar("_Self", bound="Settings")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    runner: Literal["auto", "cpu", "tensorrt"] = "auto"
    threads: int = Field(default=0, ge=0, le=256)  # 0: one a core, four at most
    features: str = "thin"  # "thin", "vgg16", or an ONNX file from `uav-vloc train features`
    weights_dir: str = ""  # holds VGG-16's ImageNet weights; empty: the model hub
    method: Literal["correlation", "places", "qatm"] = "correlation"
    independent: bool = False

    tilt_deg: float = Field(default=0.0, ge=-180, le=180)  # where telemetry gives none
    mount_yaw_deg: float = Field(default=0.0, ge=-360, le=360)
    mount_roll_deg: float = Field(default=0.0, ge=-180, le=180)
    tilt_offset_deg: float = Field(default=0.0, ge=-180, le=180)  # added where it gives one
    yaw_offset_deg: float = Field(default=0.0, ge=-360, le=360)  # added to the heading
    camera_delay_s: float = Field(default=0.0, ge=-1, le=1)  # from the exposure to the stamp
    map_offset_east_m: float = Field(default=0.0, ge=-1000, le=1000)  # added to the map's places
    map_offset_north_m: float = Field(default=0.0, ge=-1000, le=1000)

    yaw_sigma_deg: float = Field(default=3.0, gt=0, le=180)
    tilt_sigma_deg: float = Field(default=0.5, gt=0, le=20)
    height_sigma_percent: float = Field(default=4.0, gt=0, le=100)
    max_telemetry_gap_s: float = Field(default=0.5, gt=0)
    max_off_nadir_deg: float = Field(default=55.0, gt=0, le=70)
    max_sigma_m: float = Field(default=8.0, gt=0)
    max_coast_sigma_m: float = Field(default=15.0, gt=0, le=500)
    match_interval_s: float = Field(default=0.4, ge=0, le=0.8)

    takeoff_amsl_m: float | None = Field(default=None, ge=-500, le=9000)
    geoid_undulation_m: float | None = Field(default=None, ge=-120, le=120)

    @classmethod
    def parse(cls: type[_Self], values: Mapping[str, Any], source: str) -> _Self:
        """Checks a user's values. `source` says where they came from, for the message."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "extra_forbidden":
                known = ", ".join(sorted(cls.model_fields))
                raise InputError(f"{source}: unknown setting {name!r}; known: {known}") from None
            raise InputError(f"{source}: {name} = {fault['input']!r}: {fault['msg']}") from None
