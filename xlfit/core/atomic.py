"""Writing a file so that it is either whole or as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from xlfit.core.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` once the block ends without an error.

    It is written beside `path` and then renamed, so a crash or a full disk leaves the old
    file whole. A link is written through, and the old file's permissions are kept.
    """
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not a file; give the name of a file to write.")
    if not target.parent.is_dir():
        raise InputError(f"The folder {target.parent} does not exist; create it first.")
    refusal = InputError(
        f"{path} cannot be written; close it if it is open in Excel, or check its permissions."
    )
    if target.exists() and not os.access(target, os.W_OK):
        raise refusal
    draft = target.with_name(f".xlfit-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            # Before any data is written, so that a private workbook's draft is private too.
            with suppress(OSError):
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except PermissionError:
        raise refusal from None
    finally:
        draft.unlink(missing_ok=True)
