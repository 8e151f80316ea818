"""Where a model's files are: a folder, or a repository on Hugging Face."""

import json
import re
from abc import ABC, abstractmethod
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub
from huggingface_hub import errors

from ..graph import ModelError

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".onnx", ".safetensors", ".json", ".bin", ".pt", ".pth")
_HUB_TIMEOUT_SECONDS = 10
_LFS_POINTER = b"version https://git-lfs"


def first_line(error: BaseException) -> str:
    """A library's message, cut to fit in a sentence of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300].rstrip(".")


class Repository(ABC):
    name: str
    names: frozenset[str]
    """Its files, at least those at its top and in onnx/."""

    @abstractmethod
    def file(self, name: str) -> Path | None:
        """Where a file is on this machine, or None if there is no such file."""

    def lacks(self, what: str) -> ModelError:
        return ModelError(f"{self.name} {what}")

    def data(self, name: str, within: str = ".") -> Path:
        """A file that the model names, which must be in the model's own folder: `within`, in this one."""
        relative = PurePosixPath(name)
        outside = ModelError(f"{self.name} refers to {name!r}, which is outside the model's own folder")
        if relative.is_absolute() or ".." in relative.parts or "\0" in name:
            raise outside
        path = self.file(str(within / relative))
        if path is None:
            raise self.lacks(f"lacks the file {name!r}, which holds the model's weights")
        folder = path.parents[len(relative.parts) - 1].resolve()
        target = path.resolve()
        if not target.is_relative_to(folder) and target.parent != _blobs(folder):
            raise outside
        return checked(path).resolve()


def _blobs(folder: Path) -> Path | None:
    """Hugging Face's cache holds a repository as links, from its snapshots to its blobs."""
    for parent in folder.parents:
        if parent.name == "snapshots" and parent.parent.name.startswith("models--"):
            return parent.parent / "blobs"
    return None


class Folder(Repository):
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self._path = path
        files = (*path.glob("*"), *path.glob("onnx/*"))
        self.names = frozenset(file.relative_to(path).as_posix() for file in files)

    def file(self, name: str) -> Path | None:
        path = self._path / name
        try:
            return path if path.is_file() else None
        except OSError as error:
            raise ModelError(f"cannot read {path}: {error.strerror}") from None


class _Hub(Repository):
    """Downloads a file when it is first asked for."""

    def __init__(self, name: str, names: frozenset[str]) -> None:
        self.name = name
        self.names = names
        self._paths: dict[str, Path] = {}

    def file(self, name: str) -> Path | None:
        if name in self.names and name not in self._paths:
            try:
                self._paths[name] = Path(huggingface_hub.hf_hub_download(self.name, name))
            except errors.GatedRepoError:
                raise self.lacks(
                    "is gated: accept its terms on Hugging Face, and run `hf auth login`"
                ) from None
            except Exception as error:  # The client passes on those of its HTTP library.
                raise ModelError(f"cannot download {name} of {self.name}: {first_line(error)}") from None
        return self._paths.get(name)


class _Cached(Folder):
    """What was downloaded earlier of a repository that cannot be reached now."""

    def __init__(self, name: str, path: Path) -> None:
        super().__init__(path)
        self.name = name

    def lacks(self, what: str) -> ModelError:
        return ModelError(f"Hugging Face cannot be reached, and the copy here of {self.name} {what}")


def locate(model: str | Path) -> Path | Repository:
    """A file's path, or else the repository that `model` names. What is on this machine comes first."""
    path = Path(model).expanduser() if str(model).startswith("~/") else Path(model)
    try:
        if model != "" and path.is_dir():
            return Folder(path)
        if path.is_file():
            return path
    except OSError as error:
        raise ModelError(f"cannot read {model}: {error.strerror}") from None
    if isinstance(model, str) and _HUB_NAME.fullmatch(model) and not model.endswith(_FILE_SUFFIXES):
        return _on_hub(model)
    hint = (
        "" if path.suffix or isinstance(model, Path) else ", and a Hugging Face name looks like owner/model"
    )
    raise ModelError(f"there is no file or folder {str(model)!r}{hint}")


def _on_hub(name: str) -> Repository:
    """Asks once, with no retry, so that a machine with no network finds that out quickly."""
    try:
        info = huggingface_hub.model_info(name, timeout=_HUB_TIMEOUT_SECONDS)
    except Exception as error:  # The client passes on those of its HTTP library.
        status = error.response.status_code if isinstance(error, errors.HfHubHTTPError) else None
        for file in ("config.json", "model.onnx", "onnx/model.onnx"):
            if not isinstance(error, errors.HFValidationError) and isinstance(
                cached := huggingface_hub.try_to_load_from_cache(name, file), str
            ):
                return _Cached(name, Path(cached.removesuffix(file)))
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise ModelError(
                f"{name} is neither a folder nor a model that you can read on Hugging Face"
            ) from None
        raise ModelError(
            f"{name} has not been downloaded, and Hugging Face cannot be reached: {first_line(error)}"
        ) from None
    return _Hub(name, frozenset(file.rfilename for file in info.siblings or ()))


def checked(path: Path) -> Path:
    """Refuses a file that cannot be read, or that only stands for the real one."""
    try:
        with path.open("rb") as file:
            start = file.read(len(_LFS_POINTER))
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    if not start:
        raise ModelError(f"{path} is empty")
    if start == _LFS_POINTER:
        raise ModelError(f"{path} is a Git LFS pointer, and not the file itself: run `git lfs pull`")
    return path


def read_json(path: Path | None) -> dict[str, Any]:
    """A file's settings. A file that is not there has none."""
    if path is None:
        return {}
    text = checked(path).read_bytes()
    try:
        settings = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is damaged: {first_line(error)}") from None
    if not isinstance(settings, dict):
        raise ModelError(f"{path} is damaged: it holds no JSON object")
    return settings
