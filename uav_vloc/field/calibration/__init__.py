"""The camera and the map, measured from one flight. `fit.py` names the steps."""
