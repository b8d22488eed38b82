from .scene import map_png as map_png
