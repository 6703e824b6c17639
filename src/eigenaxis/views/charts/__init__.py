"""Each chart, defined once as Vega-Lite, for notebooks, image files and the report."""
