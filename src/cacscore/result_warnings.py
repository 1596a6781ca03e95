from cacscore.labels import Hardware, Label
from cacscore.result import Result
from cacscore.wording import MASS_WARNING, NAMES, POSSIBLE

_NOISY_ABOVE_HU = 32.0  # The top of the range in gated scoring scans (Horiguchi 2009).


def warnings_of(result: Result) -> list[str]:
    """Everything that limits the score, as sentences that every output shows."""
    protocol, convention = result.scan.protocol, result.provenance.convention
    warnings = [
        f"Scored despite a refusal (--allow {cause}): {finding}."
        for cause, finding in result.overridden.items()
    ]
    warnings += [f"The score is incomplete: {reason}." for reason in result.incomplete]
    if protocol.status != "standard":
        warnings.append(
            f"The score is an estimate. Protocol {protocol.status}: {'; '.join(protocol.reasons)}."
        )
    if kinds := sorted(set(map(_with_place, result.hardware))):
        warnings.append(f"Hardware left out of the score: {', '.join(kinds)}.")
    if result.total_at_130_hu:
        warnings.append(
            f"The threshold is {convention.threshold_hu:g} HU, so the score is an estimate. At the "
            f"plain 130 HU the same lesions score {result.total_at_130_hu.agatston:.1f}."
        )
    if convention.drops_small_lesions:
        warnings.append(
            f"Regions under {convention.min_area_mm2:g} mm2 are left out, where the standard is "
            "1 mm2, so the score is an estimate."
        )
    if protocol.thickness_assumed:
        warnings.append(
            f"The file gives no slice thickness, so it was taken to equal the increment, "
            f"{protocol.thickness_mm:.3g} mm. State it with --thickness if it differs."
        )
    if (result.scan.noise_hu or 0) > _NOISY_ABOVE_HU:
        warnings.append(
            f"The scan is noisy ({result.scan.noise_hu:.0f} HU), so small lesions are unsure."
        )
    reasons = sorted({reason for lesion in result.lesions for reason in lesion.doubts})
    if reasons:
        count = len(result.review.doubtful_lesions)
        warnings.append(f"Lesions counted, but in need of a look: {count} ({', '.join(reasons)}).")
    if possible := result.review.possible_lesions:
        places = ", ".join(sorted({each.location for each in possible}))
        places = places.replace(Label.CORONARY.key, NAMES[Label.CORONARY.key].lower())
        warnings.append(f"{POSSIBLE}: {len(possible)} ({places}).")
    if not result.mass_calibrated:
        warnings.append(
            f"{MASS_WARNING}: it uses the default factor {convention.mass_factor:g} mg/(HU cm3)."
        )
    return warnings


def _with_place(item: Hardware) -> str:
    vessels = " and ".join(NAMES[key] for key in item.vessels)
    return item.kind.value + f" ({vessels})" * bool(vessels)
