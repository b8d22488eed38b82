from .feeds.feed import Feed as Feed
