"""Opening any skeleton file, folder or list of files, with its labels, subjects and actions."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from s3t_deploy.errors import DeployError, listing
from s3t_deploy.skeletons.clips import Clip, Entry, ReadOptions, Source
from s3t_deploy.skeletons.readers import sheets, utkinect
from s3t_deploy.skeletons.readers.frame_folders import frame_files, read_frame_files
from s3t_deploy.skeletons.readers.single import READERS, open_file

CLASS_FOLDERS = "a folder for each class"
_SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing", "odd", "even"}
_SUBJECT = re.compile(
    r"S\d{3}C\d{3}(P\d{3})|(?<![a-z])((?:s|p|subj|subject|person|user|actor)[_ -]?\d+)", re.IGNORECASE
)
_MOST_LEVELS = 3  # of folders inside a class's


def open_source(path: Path, options: ReadOptions) -> Source:
    """A file's clips in row order, or a folder's in file-name order."""
    if not path.exists():
        raise DeployError(f"{path} does not exist. Give the path of a skeleton file or folder.")
    try:
        if path.is_dir():
            source = _folder(
                path / options.split if options.split and (path / options.split).is_dir() else path, options
            )
        else:
            source = _listed(path, options) if _is_list(path) else open_file(path, options)
    except OSError as error:
        raise DeployError(f"Cannot read {error.filename or path}: {error.strerror}. Check its permissions.") from error
    if not source.count:
        raise DeployError(f"{path} holds no clips ({source.description}). Choose another file or --split.")
    return source.changed(partial(_described, path, options)) if source.count == 1 else source


def read_clip(path: Path, options: ReadOptions, which: str | int | None = None) -> Clip:
    return one_of(open_source(path, options), path, which)


def one_of(source: Source, path: Path, which: str | int | None = None) -> Clip:
    """The one clip of a file, or the clip with the given name or row number."""
    if which is None and source.count > 1:
        raise DeployError(
            f"{path} holds {source.count:,} clips ({source.description}). Choose one with --clip NUMBER or NAME, "
            "or run them all with `s3t-deploy evaluate`."
        )
    for index, entry in enumerate(source):
        if which is None or str(which) in (str(index), entry.name):
            return entry.load()
    raise DeployError(f"{path} has no clip '{which}'. Give a name, or a number from 0 to {source.count - 1}.")


def _described(path: Path, options: ReadOptions, clip: Clip) -> Clip:
    match = _SUBJECT.search(path.stem)
    clip = replace(clip, subject=clip.subject or (match and (match[1] or match[2]).lower()) or None)
    if not options.actions or not (events := sheets.events_beside(path.absolute())).is_file():
        return clip
    actions = sheets.read_events(events)
    if (last := max((span.end for span in actions), default=0)) > len(clip.frames):
        raise DeployError(f"{events} reaches frame {last:,}, and {path.name} has {len(clip.frames):,}. Correct it.")
    return replace(clip, actions=actions)


def _contents(folder: Path) -> tuple[list[Path], list[Path]]:
    """(skeleton files, folders)."""
    visible = sorted((p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX"))), key=lambda p: p.name)
    folders = [path for path in visible if path.is_dir()]
    files = [path for path in visible if path.suffix.lower() in READERS and not path.is_dir()]
    files = [path for path in files if not path.name.lower().endswith((sheets.EVENTS_SUFFIX, "_label.pkl"))]
    return [path for path in files if path.suffix.lower() != ".txt"] or files, folders  # notes lie beside data


def _folder(folder: Path, options: ReadOptions) -> Source:
    inner = replace(options, split=None)
    for place in (folder / "utkinect", folder):
        if (place / utkinect.LABELS).is_file() and (place / "joints").is_dir():
            paths = [p for p in _contents(place / "joints")[0] if utkinect.labels_for(p)]
            chosen = [path for path in paths if utkinect.in_split(path, options.split)]
            return replace(_files(chosen, inner, "UTKinect"), class_names=utkinect.CLASSES)
    files, folders = _contents(folder)
    if frames := frame_files(files):
        return Source.single(f"folder of {len(frames):,} frames", read_frame_files(frames, options))
    if lists := [path for path in files if _is_list(path)]:
        return _listed(next((path for path in lists if path.stem == options.split), lists[0]), inner, len(lists))
    if folders and all(path.suffix.lower() == ".txt" for path in files) and len(files) < 3:
        if {path.name.lower() for path in folders} <= _SPLITS:
            raise DeployError(f"{folder} holds no skeleton files. Give one of its folders: {listing(folders)}.")
        if (classes := _class_folders(folder, folders, inner)).count:
            return classes
    if not files:
        raise DeployError(f"{folder} holds no skeleton files. Put in {listing(READERS, 20)} files.")
    if len(files) == 1 and files[0].suffix == ".npy" and (many := open_file(files[0], inner)).count > 1:
        return many
    return _files(files, inner, f"folder of {listing(sorted({path.suffix.lower() for path in files}))} files")


def _files(paths: list[Path], options: ReadOptions, description: str) -> Source:
    """Where clips are wanted, a recording gives one for each of its actions."""
    entries = []
    load = lru_cache(1)(partial(read_clip, options=replace(options, actions=True)))
    for path in paths:
        if not options.actions and (utkinect.labels_for(path) or sheets.events_beside(path).is_file()):
            entries += [
                Entry(f"{path.name}[{i}]", partial(_cut, load, path, i)) for i in range(len(load(path).actions or ()))
            ]
        else:
            entries.append(Entry(path.name, partial(read_clip, path, options)))
    return Source(description, len(entries), entries)


def _cut(load: Callable[[Path], Clip], path: Path, index: int) -> Clip:
    clip = load(path)
    start, end, label = (clip.actions or [])[index]
    return replace(clip, name=f"{clip.name}[{index}]", frames=clip.frames[start:end], label=label, actions=None)


def _clips_under(folder: Path, levels: int = _MOST_LEVELS) -> Iterator[Path]:
    files, folders = _contents(folder)
    if frame_files(files):
        yield folder
        return
    yield from (path for path in files if path.stem.lower() not in ("readme", "notes", "note"))
    for inside in folders if levels else ():
        yield from _clips_under(inside, levels - 1)


def _class_folders(top: Path, folders: list[Path], options: ReadOptions) -> Source:
    """A folder between a class's and a clip is its subject. A folder of frames directly under `top` has no class."""
    entries = []
    for path in (path for folder in folders for path in _clips_under(folder)):
        label, subject, *_ = *path.relative_to(top).parts[:-1], None, None
        entries.append(Entry(path.relative_to(top).as_posix(), partial(_labelled, path, options, label, subject)))
    return Source(CLASS_FOLDERS, len(entries), entries)


def _is_list(path: Path) -> bool:
    if path.suffix.lower() not in (".csv", ".tsv"):
        return False
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        line = file.readline(1000)
    columns, delimiter = sheets.titles_in(line)
    return {"file", "label"} <= set(columns) and line.count(delimiter) < 12


def _listed(path: Path, options: ReadOptions, lists: int = 1) -> Source:
    if lists > 1 and path.stem != "train":
        raise DeployError(f"{path.parent} holds {lists} lists of files. Give the one that you mean, such as {path}.")
    entries = []
    for _, row in sheets.read_sheet(path, ("file", "label")):
        clip, label = (
            path.parent / row["file"].replace("\\", "/"),
            sheets.as_label(row["label"]) if row["label"] else None,
        )
        entries.append(Entry(row["file"], partial(_labelled, clip, options, label, row.get("subject"), path)))
    return Source("a list of files and labels", len(entries), entries)


def _labelled(
    path: Path, options: ReadOptions, label: int | str | None, subject: str | None, by: Path | None = None
) -> Clip:
    if by and (by.parent.resolve().is_relative_to(path.resolve()) or (path.is_file() and _is_list(path))):
        raise DeployError(f"{by} lists {path}, which is no clip. Name one skeleton file in each row.")
    clip = read_clip(path, replace(options, split=None))
    return replace(clip, label=clip.label if label is None else label, subject=subject or clip.subject)
