"""Keys and addresses from a `.env` file."""

from adjudge.core.errors import InputError


def load_env_file() -> None:
    """From this folder or the nearest above it. What the environment already has wins."""
    from dotenv import find_dotenv, load_dotenv

    if path := find_dotenv(usecwd=True):
        try:
            load_dotenv(path, encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError):
            raise InputError(f"{path} cannot be read as UTF-8 text. Save it as that.") from None
