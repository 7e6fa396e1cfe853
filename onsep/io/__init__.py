"""Files in and out: readers, the store and the cache of fits."""
