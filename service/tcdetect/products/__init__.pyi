from .climatology.results import Climatology as Climatology
from .climatology.summary import storm_climatology as storm_climatology
from .feeds.feed import Feed as Feed
from .outlook import Outlook as Outlook
from .outlook import ensemble_outlook as ensemble_outlook
