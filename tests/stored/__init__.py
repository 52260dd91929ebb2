"""Files as a release saved them, in a folder for each. Add to them; never change one."""

from pathlib import Path

STORED = Path(__file__).with_name("0.1")
