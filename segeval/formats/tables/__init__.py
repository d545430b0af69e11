"""Tables that people type or export: their cells, and points, pairs and sizes in them."""
