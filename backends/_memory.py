"""Recognising that torch has run out of memory."""

# Only CUDA has an exception class for this. MPS, and the CPU on Unix and on Windows, say it in these words.
_WORDINGS = ("out of memory", "can't allocate memory", "not enough memory")


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error).lower() for words in _WORDINGS)
