"""Keeping a name in a CSV file from being run as a formula."""

import re

# Such a name is written with a leading apostrophe. So is one that has apostrophes there already, which lets a
# reader always take one off.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
