"""The parts of the ONSEP paper, under its names. `methods/onsep.py` puts them together."""
