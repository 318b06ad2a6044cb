"""The published weights: which revisions, and their download from the Hugging Face hub."""

import os
from dataclasses import dataclass
from pathlib import Path

from coseg.core.errors import ModelError
from coseg.core.files import file_digest
from coseg.core.progress import Progress

CONFIG, WEIGHTS = "config.json", "model.safetensors"
_LONGEST_WAIT = 86_400  # In seconds.


@dataclass(frozen=True)
class Release:
    repository: str
    revision: str
    config_sha256: str
    weights_sha256: str
    megabytes: int
    subfolder: str
    """Its place in a folder that is given as `model=`."""
    alternative: str
    """How to do without it."""

    @property
    def identity(self) -> str:
        """As stored objects and indexes name it."""
        return self.weights_sha256[:16]

    @property
    def address(self) -> str:
        return f"https://huggingface.co/{self.repository}"


DINOV2 = Release(
    repository="facebook/dinov2-with-registers-small",
    revision="0d9846e56b43a21fa46d7f3f5070f0506a5795a9",
    config_sha256="ae98d74b7fc56b1138ce06940184aa886370b9b1686f9239d30eeb6ef1a2cb37",
    weights_sha256="78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7",
    megabytes=88,
    subfolder="",
    alternative="`method='histogram'` needs no model.",
)
DINOV2_BASE = Release(
    repository="facebook/dinov2-with-registers-base",
    revision="a1d738ccfa7ae170945f210395d99dde8adb1805",
    config_sha256="6af60aa760138fc90db0ba37b7701730b140b9bf1742514412d03050e72bf7e0",
    weights_sha256="7a6f7b3b9fa4b8732e707476a03cd6cdce210048582f21aafb7991c17d98e362",
    megabytes=346,
    subfolder="",
    alternative="Only `quality='best'` needs this model.",
)
SAM2 = Release(
    repository="facebook/sam2.1-hiera-tiny",
    revision="de431c4043854a71d8101e17995dfe596bf101a5",
    config_sha256="860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce",
    weights_sha256="48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    megabytes=156,
    subfolder="sam2",
    alternative="Except for tracking, `quality='fast'` does not need this model.",
)


def download(release: Release, progress: Progress | None = None) -> Path:
    """The folder of a release's checked files, fetched unless the hub's cache has them."""
    # The client would report on its environment, and make requests of its own to do so.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True  # It may have been imported before.
    # Proxies are often given a timeout of decades, which overflows in the client's sockets.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_WAIT)
    for name, expected in ((CONFIG, release.config_sha256), (WEIGHTS, release.weights_sha256)):
        cached = try_to_load_from_cache(release.repository, name, revision=release.revision)
        if progress and name == WEIGHTS and not isinstance(cached, str):
            progress.say(f"Downloading {release.repository} ({release.megabytes} MB).")
        path = Path(cached) if isinstance(cached, str) else _fetch(release, name)
        if not _matches(path, expected):
            path = _fetch(release, name, damaged=path)
            if not _matches(path, expected):
                raise ModelError(
                    f"{name} of {release.repository} does not match its checksum, even after a "
                    f"new download. A proxy or the disk may be damaging it. {_by_hand(release)}"
                )
    return path.parent


def _matches(path: Path, sha256: str) -> bool:
    try:
        return file_digest(path) == sha256
    except OSError:
        return False


def _fetch(release: Release, name: str, damaged: Path | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        path = hf_hub_download(
            release.repository, name, revision=release.revision, force_download=bool(damaged)
        )
    except Exception as error:  # Its HTTP client's errors come through unwrapped.
        fault = f"{damaged} was damaged: it did not match its checksum. " if damaged else ""
        raise ModelError(
            f"{fault}Could not download {release.repository} ({type(error).__name__}). "
            f"Connect to the internet once. {_by_hand(release)}"
        ) from error
    return Path(path)


def _by_hand(release: Release) -> str:
    place = f"{release.subfolder}/ inside DINOv2's folder" if release.subfolder else "a folder"
    return (
        f"You can also fetch {CONFIG} and {WEIGHTS} ({release.megabytes} MB) from "
        f"{release.address} into {place}, and pass that folder as `model=`. {release.alternative}"
    )
