"""What a saved review makes of the options of a later run."""

from cacscore.errors import UsageError
from cacscore.job import Job
from cacscore.labelling import label
from cacscore.methods.registry import load_method
from cacscore.presence import exists
from cacscore.readers.masks import read_mask
from cacscore.review.record import Record
from cacscore.scored import Scored
from cacscore.scoring.convention import convention_for


def what_the_review_overrules(job: Job, record: Record, scored: Scored) -> tuple[str, ...]:
    then, now = record.automatic.provenance, scored.result.provenance.convention
    lowered = now.threshold_hu < then.convention.threshold_hu
    # Unchanged options give a lower threshold only where the header has changed.
    asked = any(
        getattr(job.settings, name) != getattr(then.settings, name)
        for name in ("threshold_hu", "kvp")
    )
    if (lowered and asked) or (then.model_hash and now.min_area_mm2 < then.convention.min_area_mm2):
        raise UsageError(
            "The output folder holds a review, whose labels lack the fainter or smaller lesions "
            "that these options would count. Choose another output folder"
        )
    if job.mask:
        # The folder's own mask has been set aside by now, and is the review's anyway.
        differs = exists(job.mask) and not mask_has_hash(job, scored, then.mask_hash)
    else:
        named = job.model and load_method(job.settings.method, job.model).model_sha256
        differs = job.settings.method != then.settings.method or named not in (
            None,
            then.model_hash,
        )
    remarks = {
        "The saved review stands, so the given method or mask was not applied.": differs,
        f"The review saw only lesions that reach {then.convention.threshold_hu:g} HU.": lowered,
        "The review keeps a threshold or mass factor that a new run would not choose.": (
            now != convention_for(scored.scan.acquisition, job.settings)
        ),
    }
    return tuple(remark for remark, holds in remarks.items() if holds)


def mask_has_hash(job: Job, scored: Scored, stored: str | None) -> bool:
    """A stored hash may be of the mask with the hardware found beside it, or of the mask alone."""
    assert job.mask
    return (
        label(scored.examination, job)[0].sha256 == stored
        or read_mask(job.mask, scored.scan, job.settings.mask_labels).sha256 == stored
    )
