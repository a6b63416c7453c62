"""Where each network's weights come from."""

import hashlib
from pathlib import Path

from uav_vloc.settings import Settings

SHIPPED = Path(__file__).parent / "shipped"


def descriptor_graph(settings: Settings) -> Path:
    return SHIPPED / "thin.onnx" if settings.features == "thin" else Path(settings.features)


def file_sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
