"""The columns of an event, listed once. Nothing is imported here, so that `onsep --help` can use them."""

FIELDS = ("subject", "relation", "object")  # what names an event
COLUMNS = (*FIELDS, "time")
COUNT, AMOUNT = MEASURES = ("count", "amount")
ROLES = (*COLUMNS, *MEASURES, "id")  # that a column of a table can have
OVERLAPS = ("add", "replace")  # what a batch may do to the rows of its times, other than repeat them
