"""Keeps a study's results in step with its images."""

import logging
import shutil
import time
from dataclasses import replace
from datetime import datetime

from cacscore.cohort.outcomes import Outcome, fingerprint, read_outcome, write_outcome
from cacscore.isolation import Scorer
from cacscore.job import Job
from cacscore.node.config import NodeConfig
from cacscore.node.spool import Study
from cacscore.readers.dicom.files import file_at, read_dataset
from cacscore.writers.atomic import make_folder, write_atomically
from cacscore.writers.dicom.objects import encode_notice
from cacscore.writers.folder import stale_path
from cacscore.writers.outputs import CAPTURE_NAME, RESULT_NAME, SR_NAME
from cacscore.writers.result_json import read_result

logger = logging.getLogger(__name__)


def images_fingerprint(study: Study) -> str:
    """Of the images alone: new options or a new version never rescore what was delivered."""
    return fingerprint(Job(path=study.images, files=study.files()), "")


def bring_up_to_date(study: Study, config: NodeConfig, scorer: Scorer) -> None:
    """A new result is made aside, and takes the old one's place only if it says something else."""
    draft = study.archive / "draft"
    if not study.results.exists() and read_outcome(draft):  # A crash came between the two renames.
        draft.rename(study.results)
    current, earlier = images_fingerprint(study), read_outcome(study.results)
    if (earlier and earlier.fingerprint == current) or not study.files():
        return
    shutil.rmtree(draft, ignore_errors=True)
    make_folder(draft)
    if (study.results / SR_NAME).exists():
        shutil.copy(study.results / SR_NAME, stale_path(draft, SR_NAME))
    job = replace(config.template, path=study.images, files=study.files())
    outcome = scorer.score(job, draft, config.timeout_s)
    if earlier and _says_the_same(study, earlier, outcome):
        write_outcome(study.results, earlier, current)
        shutil.rmtree(draft)
        return
    if outcome.status != "scored":
        _write_notice(study, outcome)
    write_outcome(draft, outcome, current)
    if study.results.exists():
        study.results.rename(study.archive / f"superseded-{time.time_ns()}")
    draft.rename(study.results)
    logger.info("Study %s: %s", study.key, outcome.status)


def _says_the_same(study: Study, earlier: Outcome, outcome: Outcome) -> bool:
    if (earlier.status, earlier.reason) != (outcome.status, outcome.reason):
        return False
    if outcome.status != "scored":
        return True
    old, new = (
        read_result(folder / RESULT_NAME).provenance.input_hash
        for folder in (study.results, study.archive / "draft")
    )
    return old == new


def _write_notice(study: Study, outcome: Outcome) -> None:
    draft, files = study.archive / "draft", study.files()
    source = read_dataset(file_at(study.images, files[0]))
    assert source is not None
    sentences = [
        outcome.reason.replace(str(study.images), "The study"),
        f"This rests on the {len(files)} CT images received by "
        f"{datetime.fromtimestamp(study.changed_at()):%Y-%m-%d %H:%M}.",
    ]
    make_folder((draft / SR_NAME).parent)
    objects = encode_notice(sentences, source, study.key, stale_path(draft, SR_NAME))
    for name, content in zip((SR_NAME, CAPTURE_NAME), objects, strict=True):
        write_atomically(draft / name, content)
