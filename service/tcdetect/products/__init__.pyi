from .feeds.feed import Feed as Feed
from .outlook import Outlook as Outlook
from .outlook import ensemble_outlook as ensemble_outlook
