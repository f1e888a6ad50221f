"""The exceptions. Each is also the built-in one that a caller would think of catching."""


class Error(OSError):
    """Something that mssample could not do. `errno` is the library's."""

    def __str__(self) -> str:
        return self.strerror or super().__str__()


class BadValueError(Error, ValueError):
    """An argument, a config or a recording is not valid."""


class MissingFileError(Error, FileNotFoundError):
    """A config or a recording is not there."""


class NotFoundError(Error, LookupError):
    """There is no such operator, process or thread."""


class NoDataError(Error, LookupError):
    """The window holds no sample."""
