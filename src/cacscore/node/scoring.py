"""Keeps a study's results in step with its images."""

import logging
import shutil
import time
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pydicom import dcmread

from cacscore.isolation import Scorer
from cacscore.job import Job
from cacscore.locking import move_result
from cacscore.node.spool import Study
from cacscore.outcomes import Outcome, fingerprint, read_outcome, write_outcome
from cacscore.pipeline import finish_interrupted_save
from cacscore.presence import exists
from cacscore.readers.dicom.files import file_at
from cacscore.readers.dicom.head import read_head
from cacscore.review.record import RECORD_NAME, read_record
from cacscore.writers.atomic import make_folder, write_atomically
from cacscore.writers.dicom.objects import encode_notice
from cacscore.writers.folder import stale_path
from cacscore.writers.outputs import CAPTURE_NAME, SR_NAME
from cacscore.writers.result_json import RESULT_NAME, read_result

logger = logging.getLogger(__name__)
_ATTEMPTS = 2
_FILED_UNDER = ("PatientName", "PatientBirthDate", "AccessionNumber")
_NEW_IMAGES = "Images were added or resent after the earlier report on this study."
_TURNED_DOWN = "The node had no room for some images of this study. Send it again."
_REVIEW_LAPSED = "The review of the earlier report was of other images, and is not applied."


def bring_up_to_date(study: Study, template: Job, scorer: Scorer, timeout_s: float) -> None:
    """A new result is made aside, and takes the old one's place only if it says something else."""
    draft = study.draft
    if not exists(study.results) and read_outcome(draft):  # A crash came between the two renames.
        draft.rename(study.results)
    finish_interrupted_save(study.results)
    job = replace(template, path=study.images, files=study.files())
    # Of the images alone, so that new options or a new version never rescore what was delivered.
    images = fingerprint(Job(path=job.path, files=job.files), "")
    # A failure holds only until the study is sent again.
    this_sending = f"{images} {study.changed_at()}"
    earlier = read_outcome(study.results)
    if (earlier and earlier.fingerprint in (images, this_sending)) or not job.files:
        return
    remarks = (_NEW_IMAGES,) * bool(earlier) + (_TURNED_DOWN,) * study.has_turned_down()
    outcome = _score_draft(study, replace(job, remarks=remarks), scorer, timeout_s)
    current = this_sending if outcome.status == "failed" else images
    if outcome.status != "scored":
        _write_notice(study, outcome)
    if earlier and _says_the_same(study, earlier, outcome):
        write_outcome(study.results, earlier, current)
        shutil.rmtree(draft)
        return
    write_outcome(draft, outcome, current)
    if exists(study.results):
        move_result(study.results, study.archive / f"superseded-{time.time_ns()}")
    draft.rename(study.results)
    logger.info("Study %s: %s", study.key, outcome.status)


def _score_draft(study: Study, job: Job, scorer: Scorer, timeout_s: float) -> Outcome:
    draft = study.draft

    def attempt(job: Job, review: Path | None = None) -> Outcome:
        for _ in range(_ATTEMPTS):
            shutil.rmtree(draft, ignore_errors=True)
            make_folder(draft)
            if exists(study.results / SR_NAME):
                shutil.copy(study.results / SR_NAME, stale_path(draft, SR_NAME))
            if review:
                shutil.copy(review / RECORD_NAME, draft)
            if (outcome := scorer.score(job, draft, timeout_s)).status != "failed":
                break
        return outcome

    outcome = attempt(job)
    reviews = {
        record.input_hash: folder
        for folder in study.review_folders()
        if (record := read_record(folder))
    }
    if outcome.status != "scored" or not reviews:
        return outcome
    if review := reviews.get(read_result(draft / RESULT_NAME).provenance.input_hash):
        return attempt(job, review)
    return attempt(replace(job, remarks=(*job.remarks, _REVIEW_LAPSED)))


def _says_the_same(study: Study, earlier: Outcome, outcome: Outcome) -> bool:
    if (earlier.status, earlier.reason) != (outcome.status, outcome.reason):
        return False
    # Only the objects that were sent hold the patient's name.
    earlier_sr, later_sr = (dcmread(folder / SR_NAME) for folder in (study.results, study.draft))
    if any(earlier_sr.get(each) != later_sr.get(each) for each in _FILED_UNDER):
        return False
    if outcome.status != "scored":
        return True
    old, new = (read_result(folder / RESULT_NAME) for folder in (study.results, study.draft))
    if _TURNED_DOWN in set(old.warnings) - set(new.warnings):
        return False
    facts = replace(old.scan, series=new.scan.series)
    if old.provenance.version != new.provenance.version:  # It may judge the same image otherwise.
        judged = new.scan.protocol
        protocol = replace(facts.protocol, status=judged.status, reasons=judged.reasons)
        facts = replace(
            facts,
            protocol=protocol,
            scanner_model=new.scan.scanner_model,
            noise_hu=new.scan.noise_hu,
            blood_hu=new.scan.blood_hu,
        )
    return facts == new.scan and old.provenance.input_hash == new.provenance.input_hash


def _write_notice(study: Study, outcome: Outcome) -> None:
    draft, files = study.draft, study.files()
    source = read_head(file_at(study.images, files[0]))
    assert source is not None
    sentences = [
        outcome.reason.replace(str(study.images), "The study"),
        f"This rests on the {len(files)} CT images received by "
        f"{datetime.fromtimestamp(study.changed_at()):%Y-%m-%d %H:%M}.",
        *[_TURNED_DOWN] * study.has_turned_down(),
    ]
    make_folder((draft / SR_NAME).parent)
    objects = encode_notice(sentences, source.dataset, study.key, stale_path(draft, SR_NAME))
    for name, content in zip((SR_NAME, CAPTURE_NAME), objects, strict=True):
        write_atomically(draft / name, content)
