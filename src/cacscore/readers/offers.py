"""The scans that an input offers, and the user's choice among them."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass

from cacscore.errors import Cause, RefusedError
from cacscore.scan import Identity, Scan


@dataclass(frozen=True, kw_only=True)
class Offer:
    """One scan in the input. `problem` is why its header rules it out.

    Offers with the same `outline` could be told apart by no mask, and those with the same `rank`
    look equally good.
    """

    name: str
    facts: str
    load: Callable[[], Scan]
    identity: Identity
    problem: RefusedError | None = None
    rank: Hashable = None
    outline: Hashable = None


@dataclass(frozen=True)
class Input:
    """`conflict` is why the user must name one offer, and `lost` a series that none stands for."""

    offers: list[Offer]
    skipped: dict[str, int]
    conflict: RefusedError | None = None
    lost: RefusedError | None = None


def usable_offers(opened: Input, series: str | None) -> list[Offer]:
    """The offers to try in turn: those that `series` names, or else all that can be scored."""
    offers = opened.offers
    if series is not None:
        offers = [
            offer
            for offer in offers
            if series in (offer.name, offer.identity.series_uid, offer.name.split(".")[0])
        ]
        if not offers:
            names = ", ".join(offer.name for offer in opened.offers[:20])
            raise RefusedError(
                Cause.NOT_FOUND,
                f"There is no series {series}",
                f"Choose from {names}; `cacscore inspect` describes them",
            )
    if opened.conflict and (series is None or len(offers) > 1):
        raise opened.conflict
    if opened.lost and series is None:
        raise opened.lost
    usable = [offer for offer in offers if not offer.problem]
    if not usable and offers[0].problem:
        raise offers[0].problem
    return usable
