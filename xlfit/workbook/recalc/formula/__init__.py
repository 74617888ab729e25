"""From the text of a cell formula to a plan for computing it."""
