from glob import glob

from setuptools import find_packages, setup

setup(
    name="uav_vloc",
    version="0.5.0",
    description="Finds a drone on a satellite map, without GNSS.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["uav_vloc*"]),
    package_data={"uav_vloc": ["py.typed", "*.pyi", "nets/shipped/*", "report/page/*"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/uav_vloc"]),
        ("share/uav_vloc", ["package.xml"]),
        ("share/uav_vloc/launch", glob("launch/*.launch.py")),
        ("share/uav_vloc/config", glob("config/*.*")),
    ],
    install_requires=[
        'backports.zstd; python_version < "3.14"',
        "click>=8.0",
        "filelock>=3.6",
        "huggingface_hub>=0.20",
        "numpy>=1.21",
        "onnx>=1.14",
        "opencv-python-headless>=4.5",
        "openvino>=2025.1,<2027",
        "pillow>=11",
        "platformdirs>=2.5",
        "plotly>=6",
        "protobuf>=3.20",
        "pydantic>=2.0",
        "pymavlink>=2.4.41",
        "pyproj>=3.3",
        "pyserial>=3.5",
        "pyulog>=1.0",
        "pyyaml>=5.4",
        "rasterio>=1.3",
        "requests>=2.28",
        "rosbags>=0.11.11",
        "safetensors>=0.4",
        "scipy>=1.8",
        "threadpoolctl>=3.1",
        "torch>=2.1",
        "tqdm>=4.60",
        "urllib3>=1.26",
    ],
    extras_require={
        "survey": ["kornia>=0.8.2", "pycolmap>=4.2"],
        "tensorrt": ["pycuda"],
        "test": ["hypothesis", "playwright", "pytest"],
    },
    entry_points={
        "console_scripts": [
            "uav-vloc = uav_vloc.cli.main:main",
            "localizer_node = uav_vloc.ros.localizer_node:main",
            "tracker_node = uav_vloc.ros.tracker_node:main",
        ]
    },
)
