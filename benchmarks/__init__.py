"""Measurements. `python run.py bench NAME` runs one."""
