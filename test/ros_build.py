"""Builds the message packages that pip does not have: tf2_msgs, and px4_msgs for each release.

    isolated_peer(folder, **environment(tf2_msgs()))

Each is built once and kept in the virtual environment, for all test processes to share.
"""

import ctypes
import hashlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import px4_layouts
from filelock import FileLock

_CACHE = Path(sys.prefix) / "test_messages"
_PYTHON = "build/rosidl_generator_py"
_CMAKE = """
cmake_minimum_required(VERSION 3.21)
project({name} C CXX)
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
foreach(package {needs})
  find_package(${{package}} REQUIRED)
endforeach()
# The wheels name include folders of the machine that built them.
get_directory_property(imported IMPORTED_TARGETS)
list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
foreach(target ${{imported}})
  set_target_properties(${{target}} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endforeach()
# Only what rclpy needs over Fast DDS: the rest would take most of the time.
list(FILTER AMENT_EXTENSIONS_rosidl_generate_idl_interfaces EXCLUDE REGEX "_cpp:")
macro(rosidl_generator_py_get_typesupports result)
  set(${{result}} rosidl_typesupport_c)
endmacro()
set(CMAKE_UNITY_BUILD ON)
rosidl_generate_interfaces({name} {files} DEPENDENCIES {needs} SKIP_INSTALL)
set_target_properties({name}__rosidl_generator_c PROPERTIES UNITY_BUILD OFF)
ament_package()
"""
_PACKAGE = """<package format="3">
<name>{name}</name><version>0.0.0</version><description>For tests</description>
<maintainer email="nobody@example.com">nobody</maintainer><license>Apache-2.0</license>
<member_of_group>rosidl_interface_packages</member_of_group>
<export><build_type>ament_cmake</build_type></export>
</package>
"""


def tf2_msgs():
    messages = {"TFMessage": "geometry_msgs/TransformStamped[] transforms"}
    return build("tf2_msgs", messages, needs="geometry_msgs")


def px4_msgs(release):
    """The messages that the node uses, as "1.15" to "1.18" lay them out."""
    if release in ("1.15", "1.18"):
        return build("px4_msgs", px4_layouts.messages(release))
    # These have 1.18's fields, so its compiled code serves. Only Python can tell them from it.
    newest = px4_msgs("1.18")
    prefix = newest.with_name(f"{newest.name}-as-{release}")
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "done").exists():
            shutil.copytree(newest / _PYTHON, prefix / _PYTHON, dirs_exist_ok=True)
            for library in newest.glob("build/*.so"):
                shutil.copy(library, prefix / "build")
            modules = prefix / _PYTHON / "px4_msgs/msg"
            _edit(modules / "__init__.py", r".* AuxGlobalPosition.*", "")
            if release == "1.16":
                _edit(modules / "_vehicle_local_position.py", r"(MESSAGE_VERSION': )1", r"\g<1>0")
            (prefix / "done").touch()
    return prefix


def _edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    assert count, f"{pattern} is not in {path}"
    path.write_text(text)


def environment(*prefixes):
    """The variables under which a new process can import these packages."""
    folders = {"PYTHONPATH": _PYTHON, "LD_LIBRARY_PATH": "build"}
    return {
        name: os.pathsep.join(filter(None, [*(str(p / folder) for p in prefixes), os.getenv(name)]))
        for name, folder in folders.items()
    }


def load(prefix):
    """Lets this process import a package."""
    sys.path.insert(0, str(prefix / _PYTHON))
    for library in prefix.glob("build/*typesupport_*_c.so"):  # ROS opens these by name alone
        ctypes.CDLL(str(library))


def build(name, messages, needs=""):
    """`messages` maps a type's name to the text of its .msg file. Returns its folder."""
    sources = {f"msg/{kind}.msg": text + "\n" for kind, text in messages.items()}
    sources["CMakeLists.txt"] = _CMAKE.format(name=name, files=" ".join(sources), needs=needs)
    sources["package.xml"] = _PACKAGE.format(name=name)
    prefix = _CACHE / f"{name}-{hashlib.sha256(repr(sources).encode()).hexdigest()[:12]}"
    _CACHE.mkdir(exist_ok=True)
    with FileLock(f"{prefix}.lock"):
        if not (prefix / "done").exists():
            shutil.rmtree(prefix, ignore_errors=True)
            (prefix / "src/msg").mkdir(parents=True)
            for path, text in sources.items():
                (prefix / "src" / path).write_text(text)
            _compile(prefix)
            (prefix / "done").touch()
    return prefix


def _compile(prefix):
    options = {
        "CMAKE_PREFIX_PATH": sys.prefix,
        "Python3_EXECUTABLE": sys.executable,
        "BUILD_TESTING": "OFF",
    }
    # CMake would otherwise import setuptools, several times over, in search of distutils.
    variables = {"AMENT_PREFIX_PATH": sys.prefix, "SETUPTOOLS_USE_DISTUTILS": "stdlib"}
    for arguments in (
        ["-S", "src", "-B", "build", "-GNinja", *(f"-D{k}={v}" for k, v in options.items())],
        ["--build", "build", "--parallel", "2"],
    ):
        done = subprocess.run(
            ["cmake", *arguments],
            cwd=prefix,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
