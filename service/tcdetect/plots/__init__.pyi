from .climatology import climatology_figures as climatology_figures
from .report import write_climatology as write_climatology
from .scene import map_png as map_png
