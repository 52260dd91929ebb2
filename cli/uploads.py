"""The files that a scene names, and what each is called on a server."""

from dataclasses import dataclass, field
from pathlib import Path

from ..core.documents import faults_in
from ..core.errors import StemweaveError
from ..core.files import AUDIO_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES, file_digest, portable_name
from ..core.scene.picture_files import with_picture_file
from ..core.scene.scene import Scene

# A scene must not send other files to a server.
_SUFFIXES = {
    "an audio or video file": AUDIO_SUFFIXES | VIDEO_SUFFIXES,
    "a video file": VIDEO_SUFFIXES,
    "an image file": IMAGE_SUFFIXES,
}


def beside(folder: Path, name: str) -> Path:
    return folder / name.strip().replace("\\", "/")


@dataclass
class Uploads:
    folder: Path  # the scene file's
    allows_outside: bool
    files: dict[str, Path] = field(default_factory=dict)  # by their paths on a server
    _faults: list[str] = field(default_factory=list)

    def of(self, scene: Scene) -> Scene:
        """The scene as a server needs it: with those paths, and with its picture's shape."""
        picture = scene.picture
        named = {
            "image": self._add("picture.image", picture.image, "an image file"),
            "clip": self._add("picture.clip", picture.clip, "a video file"),
        }
        recordings = [
            self._add(f"source {s.name!r}, recording", s.recording, "an audio or video file")
            for s in scene.sources
        ]
        if self._faults:
            raise StemweaveError("\n".join(self._faults))
        if picture.file:
            scene = with_picture_file(scene, beside(self.folder, picture.file))
        sources = tuple(
            source.model_copy(update={"recording": name})
            for source, name in zip(scene.sources, recordings, strict=True)
        )
        picture = scene.picture.model_copy(update=named)
        return scene.model_copy(update={"picture": picture, "sources": sources})

    def _add(self, place: str, name: str | None, kind: str) -> str | None:
        if not name:
            return None
        file = beside(self.folder, name)
        try:
            with faults_in(f"{place}: {file}"):
                return self._named(file, kind)
        except StemweaveError as error:
            self._faults.append(str(error))
            return None

    def _named(self, file: Path, kind: str) -> str:
        """After its content, so that a replaced file is a new one."""
        try:
            if file.suffix.lower() not in _SUFFIXES[kind]:
                raise StemweaveError(f"this is not {kind}")
            if not (self.allows_outside or file.resolve().is_relative_to(self.folder.resolve())):
                raise StemweaveError(
                    f"this is {file.resolve()}, outside the scene's folder. If you mean to send it "
                    "to the server, add --allow-outside-files."
                )
            digest = file_digest(file)[:12]
        except (OSError, ValueError) as error:
            raise StemweaveError(getattr(error, "strerror", error)) from None
        name = f"stemweave/{portable_name(file.stem)}_{digest}{file.suffix.lower()}"
        self.files[name] = file
        return name
