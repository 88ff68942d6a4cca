"""Turns a path into a `Dump`: a porter recording, a plain folder of tensors, or one file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from porter.dumps import names
from porter.dumps.listing import list_file, list_folder
from porter.dumps.manifest import FILE_NAME, Manifest, read_manifest
from porter.dumps.model import Dump, Key, RankStep, Tensor
from porter.dumps.traces import is_replayable
from porter.errors import PorterError


def open_dump(path: Path) -> Dump:
    """List the tensors under `path`.

    Ranks and steps come from the folders below `path` and not from `path` itself, so that a user
    can compare two ranks or two steps by naming their folders.
    """
    try:
        path.stat()
        if not path.is_dir():
            return list_file(path)
        manifests = read_recording(path)
        dump = from_manifests(path, manifests) if manifests else list_folder(path)
    except FileNotFoundError as error:
        raise PorterError(f"{error.filename} does not exist") from None
    except OSError as error:
        raise PorterError(f"cannot read {error.filename}: {error.strerror}") from error
    if not dump.tensors:
        raise PorterError(
            f"{path} holds no tensors"
            + ("" if manifests else " (no .npy files or raw Ascend dumps)")
        )
    return dump


def read_recording(folder: Path) -> list[Manifest]:
    """The manifest of each rank, or none at all if `folder` is not a porter recording."""
    if names.RANK_FOLDER.fullmatch(folder.resolve().name):
        ranks = [folder]
    else:
        ranks = [child for child in folder.iterdir() if names.RANK_FOLDER.fullmatch(child.name)]
    if not any((rank / FILE_NAME).exists() for rank in ranks):
        return []
    return [
        read_manifest(rank / FILE_NAME, names.parse_folders(rank.relative_to(folder).parts).rank)
        for rank in sorted(ranks)
    ]


def from_manifests(folder: Path, manifests: Sequence[Manifest]) -> Dump:
    vendors = [(it.backend, tensor) for it in manifests for tensor in vendor_tensors(it)]
    return Dump(
        path=folder,
        scheme="porter",
        tensors=(*(it for each in manifests for it in each.tensors), *(it for _, it in vendors)),
        backend=vendors[0][0] if vendors else None,
        notes=tuple(note for manifest in manifests for note in manifest.notes),
        portable=is_portable(folder, manifests),
        live_random_ops=tuple(op for manifest in manifests for op in manifest.live_random_ops),
        courses=tuple(manifest.course for manifest in manifests),
        filter=tuple(dict.fromkeys(it for manifest in manifests for it in manifest.filter)),
        replayable=is_replayable(manifests),
        command=manifests[0].command,
    )


def vendor_tensors(manifest: Manifest) -> Iterator[Tensor]:
    """What a vendor's back end wrote for one rank, named after it and behind porter's own."""
    folder = manifest.folder / manifest.backend
    if manifest.backend == "porter" or not folder.is_dir():
        return
    seen: set[Key] = set()
    for tensor in list_folder(folder).tensors:
        key, step = tensor.key, tensor.key.place.step
        place = RankStep(manifest.rank, min(manifest.steps, default=0) if step is None else step)
        key = key._replace(place=place, name=f"{manifest.backend}_{key.name}")
        while key in seen:  # One process may drive several devices.
            key = key._replace(occurrence=key.occurrence + 1)
        seen.add(key)
        yield tensor._replace(key=key, spelling=None, order=len(manifest.tensors) + tensor.order)


def is_portable(folder: Path, manifests: Sequence[Manifest]) -> bool:
    ranks = {manifest.portable: manifest.rank for manifest in manifests}
    if len(ranks) > 1:
        raise PorterError(
            f"in {folder}, rank {ranks[True]} is portable and rank {ranks[False]} is not: "
            "give every rank the same PORTER_PORTABLE"
        )
    return True in ranks
