"""A scene's own still or clip, and the shape, length and rate that it gives the scene."""

from pathlib import Path

from PIL import Image, ImageOps

from ..documents import faults_in, validate
from ..errors import StemweaveError
from .clip import Clip, working_size
from .scene import Scene


def open_still(path: Path) -> Image.Image:
    """Upright, as a camera's viewer shows it, and in 8-bit RGB."""
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
            if image.mode.startswith("I"):  # 16-bit grey, which a conversion would clip to white
                image = image.convert("I").point(lambda level: level / 257)
            return image.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "it is not a picture of a known kind and size"
        raise StemweaveError(f"cannot be read: {reason}") from None


def with_clip(scene: Scene, clip: Clip) -> Scene:
    data = scene.model_dump(exclude={"seconds"})
    data["picture"] |= vars(clip)
    with faults_in("With the clip's length"):
        return validate(Scene, data)


def clip_of(path: Path) -> Clip:
    """At the model's working size."""
    from .clip_file import check_length, timing, upright_aspect  # PyAV is slow to import

    times = timing(path)
    check_length(times.seconds, times.frames)
    return Clip(*working_size(upright_aspect(path)), times.frames, times.fps)


def with_picture_file(scene: Scene, path: Path) -> Scene:
    """`path` is where the scene's `picture.clip` or `picture.image` was found."""
    picture = scene.picture
    if picture.clip:
        with faults_in(f"picture.clip: {picture.clip}"):
            return with_clip(scene, clip_of(path))
    with faults_in(f"picture.image: {picture.image}"):
        still = open_still(path)
    aspect, given = still.width / still.height, picture.given()
    width, height = working_size(aspect)
    if "width" in given:
        width, height = picture.width, given.get("height") or _even(picture.width / aspect)
    elif "height" in given:
        width, height = _even(picture.height * aspect), picture.height
    data = scene.model_dump()
    data["picture"] |= {"width": width, "height": height}
    return validate(Scene, data)


def _even(pixels: float) -> int:
    return max(2 * round(pixels / 2), 32)
