"""`python -m uav_vloc` is `uav-vloc`."""

from uav_vloc.cli.main import main

main()
