"""A standing watch: files arrive one at a time, and storms keep their ids."""
