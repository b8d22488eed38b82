"""How far a request has come. Its worker notes that beside the upload, and the service reads it if asked."""

from pathlib import Path

from pydantic import BaseModel, Field

_FILE = "progress.json"


class Progress(BaseModel):
    """Both are 0 before the file is opened, after the answer, and for a single step."""

    scored: int = Field(default=0, description="The steps that are done.")
    steps: int = Field(default=0, description="The file's times, multiplied by its members.")

    def save(self, folder: Path) -> None:
        scratch = folder / f"new-{_FILE}"
        scratch.write_text(self.model_dump_json())
        scratch.replace(folder / _FILE)

    @classmethod
    def load(cls, folder: Path) -> "Progress":
        try:
            return cls.model_validate_json((folder / _FILE).read_bytes())
        except FileNotFoundError:
            return cls()
