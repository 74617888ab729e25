"""Between cells and fits: reading the data, the cache, and the tables of results."""
