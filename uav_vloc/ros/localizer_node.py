"""The `localizer_node` executable."""

from uav_vloc.ros.process import run


def main() -> None:
    run("localizer_node", "uav_vloc.ros.node:LocalizerNode")


if __name__ == "__main__":
    main()
