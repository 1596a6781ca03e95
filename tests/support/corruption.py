"""Seeded damage to one file of a real series."""

import io
import warnings

import numpy as np
import pydicom

import cacscore

KINDS = ("truncate", "damage header", "drop attributes")


def corrupt(content, kind, rng):
    header_end = content.rfind(b"\xe0\x7f\x10\x00", 0, 4096)
    header_end = header_end + 40 if header_end > 0 else 352
    if kind == "truncate":
        return content[: rng.integers(header_end if rng.random() < 0.5 else len(content))]
    if kind == "damage header" or content[128:132] != b"DICM":
        damaged = bytearray(content)
        for at in rng.integers(header_end, size=rng.integers(1, 9)):
            damaged[at] = (
                rng.integers(256) if rng.random() < 0.6 else rng.choice(list(b"0123456789-."))
            )
        return bytes(damaged)
    dataset = pydicom.dcmread(io.BytesIO(content))
    for tag in rng.choice(list(dataset.keys()), rng.integers(1, 6), replace=False):
        del dataset[int(tag)]
    written = io.BytesIO()
    dataset.save_as(written)
    return written.getvalue()


def outcome(source, seed, folder):
    """The Agatston score of the damaged copy, or the cause of its refusal."""
    rng = np.random.default_rng(seed)
    files = sorted(source.iterdir()) if source.is_dir() else [source]
    victim = files[rng.integers(len(files))]
    folder.mkdir()
    for file in files:
        if file != victim:
            (folder / file.name).symlink_to(file.resolve())
    with warnings.catch_warnings(action="ignore"):
        (folder / victim.name).write_bytes(corrupt(victim.read_bytes(), KINDS[seed % 3], rng))
    try:
        return cacscore.score(folder if source.is_dir() else folder / victim.name).total.agatston
    except cacscore.RefusedError as error:
        return error.cause
