# What __init__.py imports lazily, for editors and type checkers.
from uav_vloc.api.building import build_map as build_map
from uav_vloc.api.calibrating import calibrate as calibrate
from uav_vloc.api.checking import check as check
from uav_vloc.api.config import read_settings as read_settings
from uav_vloc.api.demonstrating import demo as demo
from uav_vloc.api.fetching import fetch_map as fetch_map
from uav_vloc.api.following import follow as follow
from uav_vloc.api.inputs import describe as describe
from uav_vloc.api.inputs import read_frames as read_frames
from uav_vloc.api.locating import locate as locate
from uav_vloc.api.matching import match as match
from uav_vloc.api.preparing import prepare as prepare
from uav_vloc.api.reporting import write_report as write_report
from uav_vloc.api.simulating import write_world as write_world
from uav_vloc.api.surveying import survey_photos as survey_photos
from uav_vloc.errors import InputError as InputError
from uav_vloc.field.finding import Finding as Finding
from uav_vloc.field.finding import Level as Level
from uav_vloc.fuse.navigator import Navigator as Navigator
from uav_vloc.fuse.types import Answer as Answer
from uav_vloc.fuse.types import State as State
from uav_vloc.geometry.camera import Camera as Camera
from uav_vloc.localize.localizer import Localizer as Localizer
from uav_vloc.localize.types import Fix as Fix
from uav_vloc.localize.types import Frame as Frame
from uav_vloc.localize.types import Refusal as Refusal
from uav_vloc.localize.types import Telemetry as Telemetry
from uav_vloc.matching.finder import Finder as Finder
from uav_vloc.recordings.topics import BagSettings as BagSettings
from uav_vloc.report.score import Score as Score
from uav_vloc.settings import Settings as Settings
from uav_vloc.track.boxes import Box as Box
from uav_vloc.track.ground_track import GroundTrack as GroundTrack
from uav_vloc.track.tracker import Tracker as Tracker

__version__: str
