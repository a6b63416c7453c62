"""The `tracker_node` executable."""

from uav_vloc.ros.process import run


def main() -> None:
    run("tracker_node", "uav_vloc.ros.tracking.node:TrackerNode")


if __name__ == "__main__":
    main()
