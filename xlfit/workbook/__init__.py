"""Files: recalculating workbooks, reading data files and writing a layout."""
