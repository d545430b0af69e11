"""Opening what users have: rasters, arrays, polygons, folders and typed tables."""
