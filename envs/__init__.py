"""The tasks, a folder each. The files beside them hold what several tasks share."""
